"""What a map's bright peaks show of its beam and its astrometry, before any chain runs."""
