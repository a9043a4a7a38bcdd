"""A map-maker's transfer function, from a table of angular frequency and transmission."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.maps.tables import UserTable

_COLUMNS = frozenset({"k", "transfer"})


def read_transfer(path: Path) -> Callable[[Floats], Floats]:
    """A function of k in cycles an arcmin, linear between the rows and level beyond them."""
    table = UserTable(path, _COLUMNS.issubset)
    if not _COLUMNS.issubset(table.keys):
        raise table.lacks('the columns "k", in cycles an arcmin, and "transfer"')
    k, transfer = table.numbers("k", u.arcmin**-1, "1/arcmin"), table.numbers("transfer", u.one)
    if len(set(k)) < max(len(k), 2) or not ((k >= 0) & (np.abs(transfer) <= 2)).all():
        raise table.fault("needs two or more rows, each with its own k >= 0 and a transfer of 0 to 1")
    order = np.argsort(k)
    return lambda frequency: np.interp(frequency, k[order], transfer[order])
