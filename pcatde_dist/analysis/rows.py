"""Which sources of the draws belong to which row of a condensed catalogue."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcatde_dist.analysis.objects import Stacked, WideObject
from pcatde_dist.analysis.tracks import Abundance, Tracks, follow
from pcatde_dist.arrays import Bools, Ints
from pcatde_dist.model import ellipses


class Rows(NamedTuple):
    tracks: Tracks
    known: Ints  # each row's place in the list of known sources, or -1
    parent: Ints  # the row of the object on which it is a knot, or -1
    has_knots: Bools
    abundance: Abundance


def find_rows(stacked: Stacked, objects: Sequence[WideObject], min_prevalence: float) -> Rows:
    """First the wide objects, then the other known sources, which need no matching, and then the rest."""
    problem, is_free = stacked.problem, np.ones(len(stacked.draw), bool)
    hosts, parts, listed = [each for each in objects if each.has_structure], [], []
    for each in objects:
        is_free[body := stacked.body(each, is_free)] = False
        if each.has_structure or len(body):
            parts.append(
                _with_knots(stacked, each, body, hosts) if each.has_structure else _one_row(stacked, body)
            )
            listed.append(each.known)
    known = np.array(listed, int)
    if problem.known:
        others = np.setdiff1d(np.arange(len(problem.known.names)), known)
        rows = (np.searchsorted(stacked.draw, np.arange(stacked.draws))[:, None] + others).ravel()
        is_free[rows], known = False, np.append(known, others)
        parts.append(_tracks(stacked, rows, np.tile(np.arange(len(others)), stacked.draws), len(others)))
    free = slice(None) if is_free.all() else is_free
    blind = stacked.brightness[free], stacked.draw[free], stacked.draws
    abundance = Abundance(*blind, problem.domain.area)
    tracks = Tracks.joined(
        [*parts, follow(stacked.sources.take(free), *blind, problem.fwhm, abundance, min_prevalence)]
    )

    count = len(tracks.pieces)
    parent, has_knots = np.full(count, -1), np.arange(count) < len(hosts)
    for row, host in reversed(list(enumerate(hosts))):
        parent[host.covers(tracks.centres()) & ~has_knots] = row
    return Rows(
        tracks, np.pad(known, (0, count - len(known)), constant_values=-1), parent, has_knots, abundance
    )


def _tracks(stacked: Stacked, sources: Ints, row: Ints, rows: int) -> Tracks:
    return Tracks.of(
        stacked.sources.take(sources),
        stacked.brightness[sources],
        row,
        stacked.draw[sources],
        (rows, stacked.draws),
    )


def _one_row(stacked: Stacked, members: Ints) -> Tracks:
    """Its pieces are one object, and their offsets widen it."""
    tracks, sources, draw = (
        _tracks(stacked, members, 0 * members, 1),
        stacked.sources.take(members),
        stacked.draw[members],
    )
    x, y = tracks.moment[:, 0, draw] / tracks.light[0, draw]
    offsets = ellipses.of_offsets(sources.x - x, sources.y - y) * stacked.brightness[members, None]
    np.add.at(tracks.shape[1:, 0].T, draw, offsets)
    return tracks


def _with_knots(stacked: Stacked, host: WideObject, body: Ints, hosts: Sequence[WideObject]) -> Tracks:
    """Less the light of the field behind it."""
    tracks = _one_row(stacked, np.union1d(stacked.covered(host), body))
    tracks.shape[0], flux = (
        tracks.light,
        (tracks.flux - stacked.behind(host, hosts).T[:, None]).clip(0).astype(np.float32),
    )
    return tracks._replace(pieces=np.sign(tracks.pieces), flux=flux)
