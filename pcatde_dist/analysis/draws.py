"""Catalogue draws from a store, thinned to fit in memory."""

from collections.abc import Iterator

import numpy as np

from pcatde_dist.errors import InputError
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.store.reader import Store


def require_draws(store: Store) -> None:
    if not len(store.catalog_draws()):
        raise InputError(
            f"{store.location} has no draws past burn-in; wait for its run, or go on with `pcatde resume`"
        )


def counted_draws(store: Store, chain: int, limit: int) -> Iterator[Catalog]:
    """The list's rows in their order, with no flux where they are empty, and then the rest above min_flux."""
    problem, picked = store.problem, store.catalog_draws(limit)
    names = ("x", "y", "flux") if problem.known else ()
    listed = [store.array(f"posterior/known_{name}").oindex[chain, picked] for name in names]
    for d, (_, _, draw) in enumerate(store.catalogs(chain, limit)):
        if problem.sources.confusion_flux:
            draw = draw.take(problem.sources.is_counted(draw.flux))
        if listed:
            known = Catalog(*(values[d] for values in listed))
            places, of_known = draw.x + 1j * draw.y, known.x + 1j * known.y
            if draw.spread is not None:
                order = np.argsort(places)
                rows = order.take(np.searchsorted(places[order], of_known), mode="clip")
                known = known._replace(spread=draw.spread[rows] * known.is_lit[:, None])
            draw = Catalog.joined([known, draw.take(~np.isin(places, of_known))])
        yield draw


def read_chains(store: Store, most_sources: float, most_draws: int | None = None) -> list[list[Catalog]]:
    """Evenly thinned draws of each chain, with about `most_sources` in all, if that leaves enough draws."""
    require_draws(store)
    per_draw = float(store.array("posterior/n_sources")[:, -1].mean()) + 1
    per_draw += np.count_nonzero(store.problem.may_be_empty)
    limit = max(int(most_sources / per_draw), 32 * store.chains)
    return [
        list(counted_draws(store, chain, min(limit, most_draws or limit))) for chain in range(store.chains)
    ]
