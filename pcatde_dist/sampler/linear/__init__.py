"""The linear terms' operators, at a cost that grows as the map's area."""
