"""A map-maker's transfer function, from a table of angular frequency and transmission."""

from pathlib import Path

import numpy as np
from astropy import units as u

from pcatde_dist.errors import InputError
from pcatde_dist.maps.tables import UserTable
from pcatde_dist.model.filters import Transfer

_COLUMNS = frozenset({"k", "transfer"})


def read_transfer(path: Path, pixel_size: float | None, key: str) -> Transfer:
    """Its k is in cycles an arcmin, and `pixel_size` in arcsec."""
    if pixel_size is None:
        raise InputError(f"{key}.transfer: the map has no WCS; set the band's pixel_size")
    table = UserTable(path, _COLUMNS.issubset)
    if not _COLUMNS.issubset(table.keys):
        raise table.lacks('the columns "k", in cycles an arcmin, and "transfer"')
    k, transfer = table.numbers("k", u.arcmin**-1, "1/arcmin"), table.numbers("transfer", u.one)
    if len(set(k)) < max(len(k), 2) or not ((k >= 0) & (np.abs(transfer) <= 2)).all():
        raise table.fault("needs two or more rows, each with its own k >= 0 and a transfer of 0 to 1")
    order = np.argsort(k)
    return Transfer(k[order] * pixel_size / 60, transfer[order])
