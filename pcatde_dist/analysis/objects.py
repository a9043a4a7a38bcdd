"""Objects that are about as wide as the beam or wider. A draw may hold one as several sources.

Its *body* is the sources that stand for the whole of it. If far more light lies on it than chance would put
there, it has structure: its other sources are then its *knots*, and its flux is that of them all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from pcatde_dist.analysis.matching import stack
from pcatde_dist.arrays import Bools, Floats, Ints
from pcatde_dist.model import ellipses
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem

EMPTY = 1e-20  # the brightness of an empty row, which thus still has a place
DRAWS = 100  # from which they are found
WIDE = 0.8  # the least size, in FWHM. Smaller sources are matched as points are
SAME_PLACE, SAME_FLUX = 0.4, 2.5  # in its width after the beam; and a factor
LEAST_PREVALENCE, HOST_PREVALENCE = 0.1, 0.5
# In its standard deviations: after the beam for the first two, and before it for the last.
BODY_SIGMAS, PART_SIGMAS, DISC_SIGMAS = 1.3, 2.2, 3.0
BODY_SHARE = 0.5  # of its size or its brightness
NUCLEUS_FWHMS, NUCLEUS_SHARE = (
    0.35,
    0.1,
)  # a source this near its centre, with this share of its light, is its own
GROWTH_STEPS = 4
# In the test for structure no source counts for more than the third brightest, or than this percentile of the
# field if that is more. So one or two neighbours are not enough.
NEIGHBORS, CAP = 2.5, 90
STRUCTURE_SIGMAS, STRUCTURE_SHARE = 4.5, 0.02


class WideObject(NamedTuple):
    whole: Catalog  # one source: its mean over the draws
    has_structure: bool
    beam: Floats  # a spread
    brightness: float
    known: int  # its place in the list, or -1

    def sigmas(self, sources: Catalog, after_beam: bool = False) -> Floats:
        spread = self.whole.spreads[0] + after_beam * self.beam
        return np.sqrt(ellipses.squared_sigmas(spread, sources.x - self.whole.x, sources.y - self.whole.y))

    def covers(self, sources: Catalog) -> Bools:
        return self.sigmas(sources) < DISC_SIGMAS

    def is_body(self, sources: Catalog, brightness: Floats) -> Bools:
        is_like = (_size(sources.spreads) > BODY_SHARE * _size(self.whole.spreads)) | (
            brightness > BODY_SHARE * self.brightness
        )
        apart = np.hypot(sources.x - self.whole.x, sources.y - self.whole.y) / _size(self.beam)
        is_nucleus = (apart < NUCLEUS_FWHMS) & (brightness > NUCLEUS_SHARE * self.brightness)
        is_its_own = is_nucleus & (not self.has_structure) | is_like & (
            self.sigmas(sources, True) < BODY_SIGMAS
        )
        return np.asarray(is_its_own & (brightness < SAME_FLUX * self.brightness))

    @property
    def area(self) -> float:
        """That it covers, in reference pixels."""
        return float(np.pi * (DISC_SIGMAS * _size(self.whole.spreads)[0] / FWHM_PER_SIGMA) ** 2)

    @property
    def reach(self) -> float:
        """No source that is further from its centre is its own."""
        return float(DISC_SIGMAS * ellipses.axes_of(self.whole.spreads + self.beam)[0][0] / FWHM_PER_SIGMA)


class Stacked:
    """The sources of many draws."""

    def __init__(self, problem: Problem, draws: Sequence[Catalog]) -> None:
        self.problem, self.draws = problem, len(draws)
        self.sources, self.draw = stack(draws)
        if problem.resolved:
            self.sources = self.sources._replace(spread=self.sources.spreads)
        self.brightness = problem.sources.brightness(self.sources.flux).astype(np.float32)
        self.brightness[~self.sources.is_lit] = EMPTY
        self._by_x: Ints | None = None

    def known(self, rows: Ints) -> Ints:
        """Each one's place in the list of known sources, or -1."""
        place = rows - np.searchsorted(self.draw, self.draw[rows])
        return np.where(place < (len(self.problem.known.names) if self.problem.known else 0), place, -1)

    def near(self, each: WideObject) -> Ints:
        if self._by_x is None:
            self._by_x = np.argsort(self.sources.x)
            self._sorted_x = self.sources.x[self._by_x]
        ends = np.searchsorted(
            self._sorted_x, (each.whole.x + each.reach * np.array([-1, 1])).astype(self._sorted_x.dtype)
        )
        rows = self._by_x[slice(*ends)]
        return np.sort(rows[np.abs(self.sources.y[rows] - each.whole.y) < each.reach])

    def body(self, each: WideObject, is_free: Bools) -> Ints:
        """It takes no known source but its own."""
        rows = self.near(each)
        known = self.known(rows)
        is_body = each.is_body(self.sources.take(rows), self.brightness[rows])
        return rows[is_free[rows] & np.where(known < 0, is_body, known == each.known)]

    def covered(self, each: WideObject) -> Ints:
        rows = self.near(each)
        return rows[each.covers(self.sources.take(rows))]

    def field(self, objects: Sequence[WideObject]) -> tuple[Ints, float]:
        """The sources on the map that none of those objects covers, and the area that they have."""
        assert self.problem.resolved
        domain = self.problem.resolved.domain
        is_field, (y, x) = domain.contains(self.sources.x, self.sources.y), np.nonzero(domain.mask)
        is_field &= self.brightness >= self.problem.sources.min_flux
        pixels = Catalog(x - 1.0 * domain.border, y - 1.0 * domain.border, np.zeros((len(x), 0)))
        is_open = np.ones(len(x), bool)
        for each in objects:
            is_field[self.covered(each)], is_open[each.covers(pixels)] = False, False
        return np.flatnonzero(is_field), max(float(is_open.sum()), 1)

    def behind(self, each: WideObject, hosts: Sequence[WideObject]) -> Floats:
        """(draw, band): the light of a random part of the field as large as it, less any outlier's."""
        (rows, area), rng = self.field(hosts), np.random.default_rng(0)
        light = np.zeros((self.draws, self.sources.flux.shape[1]))
        if len(rows):
            dimming = np.minimum(np.percentile(self.brightness[rows], 99) / self.brightness[rows], 1)
            times = rng.poisson(each.area / area, len(rows)) * dimming
            np.add.at(light, self.draw[rows], times[:, None] * self.sources.flux[rows])
        return light


def find_objects(problem: Problem, draws: Sequence[Catalog]) -> list[WideObject]:
    """Those with structure come first. Any known sources lead each draw."""
    draws = draws[:: -(-len(draws) // DRAWS)]
    if not (problem.resolved and any(draw.is_resolved.any() for draw in draws)):
        return []
    stacked, found = Stacked(problem, draws), list[tuple[WideObject, float]]()
    is_free = np.ones(len(stacked.draw), bool)
    for members in _clusters(stacked):
        if (
            prevalence := len(set(stacked.draw[members := members[is_free[members]]])) / len(draws)
        ) >= LEAST_PREVALENCE:
            found.append(
                (each := _with_its_known(stacked, _mean(stacked, members), is_free, found), prevalence)
            )
            is_free[stacked.body(each, is_free)] = False

    hosts: list[WideObject] = []
    solid = sorted(
        (each for each, share in found if share > HOST_PREVALENCE), key=lambda each: -each.brightness
    )
    rows, area = stacked.field(solid)
    for each in solid:
        if any(host.covers(each.whole)[0] for host in hosts):
            continue
        if _has_structure(
            stacked, each, host := _grown(stacked, each, hosts), stacked.brightness[rows], area
        ):
            hosts.append(host)
    is_host = [
        any(
            host.is_body(e.whole, np.array([e.brightness]))[0] or 0 <= e.known == host.known for host in hosts
        )
        for e, _ in found
    ]
    return hosts + [each for (each, _), taken in zip(found, is_host, strict=True) if not taken]


def without_knots(problem: Problem, draws: Sequence[Catalog], objects: Sequence[WideObject]) -> list[Catalog]:
    """Each object that has structure becomes one source, with its total flux. Known knots stay."""
    if not (hosts := [each for each in objects if each.has_structure]):
        return list(draws)
    stacked = Stacked(problem, draws)
    sources = Catalog(*map(np.array, stacked.sources))
    stays = np.ones(len(stacked.draw), bool)
    for host in hosts:
        rows, behind = stacked.covered(host), stacked.behind(host, hosts)
        for members in np.split(rows, np.flatnonzero(np.diff(stacked.draw[rows])) + 1):
            known = stacked.known(members := members[stays[members]])
            if len(own := members[known == host.known]):
                whole = stacked.sources.take(members).as_one(stacked.brightness[members])
                flux = np.maximum(
                    whole.flux - behind[stacked.draw[own[0]]], stacked.sources.flux[members].max(0)
                )
                stays[members[known < 0]], stays[own[0]] = False, True
                for column, values in zip(
                    sources.columns().values(), whole._replace(flux=flux).columns().values(), strict=True
                ):
                    column[own[0]] = values[0]
    edges = np.searchsorted(stacked.draw[stays], np.arange(len(draws) + 1))
    sources = sources.take(stays)
    return [sources.take(slice(*edges[d : d + 2])) for d in range(len(draws))]


def _size(spread: Floats) -> Floats:
    major, minor, _ = ellipses.axes_of(spread)
    return np.asarray(np.sqrt(major * minor))


def _clusters(stacked: Stacked) -> list[Ints]:
    """For each wide source, those that are like it. The sources that most draws repeat come first."""
    size, fwhm = _size(stacked.sources.spreads), stacked.problem.fwhm
    wide = np.flatnonzero(size > WIDE * fwhm)
    places, log_flux = (
        np.c_[stacked.sources.x[wide], stacked.sources.y[wide]],
        np.log(stacked.brightness[wide]),
    )
    near = KDTree(places).query_ball_point(places, SAME_PLACE * np.hypot(size[wide], fwhm))
    alike = [
        wide[rows][np.abs(log_flux[rows] - own) < np.log(SAME_FLUX)]
        for rows, own in zip(near, log_flux, strict=True)
    ]
    return sorted(
        (rows for rows in alike if len(rows) >= LEAST_PREVALENCE * stacked.draws),
        key=lambda rows: -len(set(stacked.draw[rows].tolist())),
    )


def _mean(stacked: Stacked, rows: Ints) -> WideObject:
    held, brightness = len(set(stacked.draw[rows])), stacked.brightness[rows].astype(float)
    whole, beam = stacked.sources.take(rows).as_one(brightness), (stacked.problem.fwhm / FWHM_PER_SIGMA) ** 2
    return WideObject(
        whole._replace(flux=whole.flux / held), False, beam * np.array([1, 0, 1]), brightness.sum() / held, -1
    )


def _with_its_known(
    stacked: Stacked, each: WideObject, is_free: Bools, found: list[tuple[WideObject, float]]
) -> WideObject:
    """The one that gives most to its body, or else lies at its centre."""
    rows = stacked.near(each)
    rows = rows[
        is_free[rows]
        & (stacked.known(rows) >= 0)
        & ~np.isin(stacked.known(rows), [other.known for other, _ in found])
    ]
    sources = stacked.sources.take(rows)
    is_central = np.hypot(sources.x - each.whole.x, sources.y - each.whole.y) < NUCLEUS_FWHMS * _size(
        each.whole.spreads + each.beam
    )
    rows = rows[is_central | each.is_body(sources, stacked.brightness[rows])]
    light = np.bincount(known := stacked.known(rows), stacked.brightness[rows], 1)
    return (
        each._replace(known=int(light.argmax()))
        if np.sum(known == light.argmax()) > stacked.draws / 2
        else each
    )


def _grown(stacked: Stacked, each: WideObject, hosts: Sequence[WideObject]) -> WideObject:
    """With the fainter resolved sources that lie on it, and on none of those hosts."""
    grown, is_part = each, stacked.sources.is_resolved & (stacked.brightness < SAME_FLUX * each.brightness)
    for host in hosts:
        is_part[stacked.covered(host)] = False
    for _ in range(GROWTH_STEPS):
        rows = stacked.near(grown)
        grown = _mean(
            stacked, rows[is_part[rows] & (grown.sigmas(stacked.sources.take(rows), True) < PART_SIGMAS)]
        )
    return grown._replace(has_structure=True, known=each.known)


def _has_structure(stacked: Stacked, each: WideObject, host: WideObject, field: Floats, area: float) -> bool:
    """`field` is the brightness of the sources that lie elsewhere, on that area."""
    others = stacked.brightness[
        np.setdiff1d(stacked.covered(host), stacked.body(each, np.ones(len(stacked.draw), bool)))
    ]
    cap = np.percentile(field, CAP) if len(field) else stacked.problem.sources.min_flux
    cap = np.sort(others)[: -int(NEIGHBORS * stacked.draws)].max(initial=cap)
    field, share = np.minimum(field, cap), host.area / area / stacked.draws
    excess = np.minimum(others, cap).sum() / stacked.draws - share * field.sum()
    is_clear = excess > STRUCTURE_SIGMAS * np.sqrt(share * np.square(field).sum() + cap**2 / 2)
    return bool(is_clear and others.sum() / stacked.draws > STRUCTURE_SHARE * each.brightness)
