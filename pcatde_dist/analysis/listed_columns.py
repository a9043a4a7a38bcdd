"""The columns of a user's list, in the condensed catalogue."""

import re

import numpy as np
from astropy.table import MaskedColumn, Table

from pcatde_dist.arrays import Ints
from pcatde_dist.model.problem import Problem

PREFIX = "list_"


def add_listed_columns(table: Table, problem: Problem, listed: Ints) -> None:
    """`listed` is each row's place in the list, or -1.

    A name gets a prefix if it is taken, in any case, or if it begins with a sign that some formats refuse.
    """
    if not problem.labels or problem.labels.known_table is None:
        return
    given = Table.read(problem.labels.known_table.tobytes().decode(), format="ascii.ecsv")
    for own in given.itercols():
        name = own.name
        while name.lower() in map(str.lower, table.colnames) or not re.match(r"\w", name, re.ASCII):
            name = PREFIX + name
        table[name] = MaskedColumn(
            np.asarray(own)[listed],
            mask=np.ma.getmaskarray(own)[listed] | (listed < 0),
            unit=own.unit or "",
            description=own.description or "From the list of known sources",
        )
