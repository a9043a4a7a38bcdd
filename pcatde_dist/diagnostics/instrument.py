"""What a run found of each band's beam, offset and bad pixels, in words."""

import numpy as np

from pcatde_dist.model.flaws import describe_flaws
from pcatde_dist.model.optics_terms import OpticsTerms
from pcatde_dist.model.optics_words import describe_optics
from pcatde_dist.store.reader import Store

RECENT_DRAWS = 500


def describe_instrument(store: Store) -> list[str]:
    """Until there are draws, the beams and the offsets are those that were found before the run."""
    terms, draws = OpticsTerms(store.problem), None
    if terms.size and store.draws:
        values = np.asarray(store.array("posterior/optics_term")[:, -RECENT_DRAWS:], float)
        draws = terms.parameters(values.reshape(-1, terms.size))
    return [
        f"{band.name}: {line}"
        for b, band in enumerate(store.problem.bands)
        for line in describe_optics(band, None if draws is None else draws[:, b]) + describe_flaws(band)
    ]
