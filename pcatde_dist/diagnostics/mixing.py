"""Rank-normalised split R-hat and ESS (Vehtari et al. 2021), for thousands of quantities at once.

ArviZ gives the same numbers, but takes milliseconds a quantity and seconds to import.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from pcatde_dist.arrays import Floats

FEWEST_DRAWS = 8
BLOCK = 2**15  # values at a time, which keeps the work in cache


class Mixing(NamedTuple):
    rhat: Floats
    ess: Floats


def mixing(values: Floats) -> Mixing:
    """R-hat and bulk ESS of `values` shaped (..., chain, draw).

    NaN for a constant or too few draws. One chain is compared with itself, half against half.
    """
    *shape, chains, draws = values.shape
    flat = values.reshape(int(np.prod(shape)), chains, draws)
    rhat, ess = np.full((2, len(flat)), np.nan)
    if draws >= FEWEST_DRAWS:
        half, step = draws // 2, max(1, BLOCK // (chains * draws))
        size = 2 * half * chains
        scores = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))  # by twice the zero-based rank
        for start in range(0, len(flat), step):
            halves = _split(flat[start : start + step])
            bulk, median = _normalize(halves, scores)
            tail, _ = _normalize(np.abs(halves - median[:, None, None]), scores)
            with np.errstate(divide="ignore", invalid="ignore"):
                rhat[start : start + step] = np.fmax(_rhat(bulk), _rhat(tail))
                ess[start : start + step] = _ess(bulk)
    return Mixing(rhat.reshape(shape), ess.reshape(shape))


def tail_ess(values: Floats) -> Floats:
    """The smaller ESS of the 5% and 95% quantiles, of `values` shaped (..., chain, draw)."""
    *shape, chains, draws = values.shape
    if draws < FEWEST_DRAWS:
        return np.full(shape, np.nan)
    flat = values.reshape(-1, chains, draws)
    sizes = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for end in np.quantile(flat, [0.05, 0.95], axis=(1, 2), keepdims=True):
            below = _split((flat <= end).astype(float))
            # A quantile with no draw beyond it, as of a count that seldom leaves its maximum, is exact.
            sizes.append(np.where(np.ptp(below, axis=(1, 2)) > 0, _ess(below), below[:1].size))
    return np.where(np.ptp(flat, axis=(1, 2)) > 0, np.minimum(*sizes), np.nan).reshape(shape)


def disagreement_limit(draws: int) -> float:
    """The R-hat that calls for a look, among thousands of quantities with this many draws a chain.

    Short chains reach high values by chance, so the limit rises for them.
    """
    return max(1.1, float(np.sqrt(1 + 30 / max(draws, 1))))


def _split(values: Floats) -> Floats:
    half = values.shape[-1] // 2
    return np.concatenate([values[..., :half], values[..., -half:]], 1)


def _normalize(halves: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The normal scores of each quantity's ranks, with ties sharing their mean rank, and its median."""
    rows = halves.reshape(len(halves), -1)
    size = rows.shape[1]
    order = (rows.argsort(1) + size * np.arange(len(rows))[:, None]).ravel()
    ranked = rows.ravel()[order]
    starts = np.append(True, ranked[1:] != ranked[:-1])
    starts[::size] = True
    first = np.flatnonzero(starts)
    tied = np.diff(first, append=len(ranked))
    normal = np.empty(len(ranked))
    normal[order] = scores[2 * (first % size) + tied - 1].repeat(tied)
    return normal.reshape(halves.shape), (ranked[size // 2 - 1 :: size] + ranked[size // 2 :: size]) / 2


def _rhat(normal: Floats) -> Floats:
    draws = normal.shape[-1]
    between, within = normal.mean(-1).var(-1, ddof=1), normal.var(-1, ddof=1).mean(-1)
    return np.asarray(np.sqrt(between / within + (draws - 1) / draws))


def _ess(normal: Floats) -> Floats:
    _, chains, draws = normal.shape
    means = normal.mean(-1)
    padded = -(-2 * draws // 256) * 256  # a length that transforms quickly
    spectrum = np.fft.rfft((normal - means[..., None]).astype(np.float32), padded)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(1), padded)[:, :draws] / draws
    within = covariance[:, :1] * draws / (draws - 1)
    correlation = 1 - (within - covariance) / (covariance[:, :1] + means.var(-1, ddof=1)[:, None])
    correlation[:, 0] = 1
    # Geyer's sum: pairs of lags for as long as they stay positive, made monotone.
    pairs = correlation[:, : (draws - 1) // 2 * 2].reshape(len(normal), -1, 2)
    sums = pairs.sum(-1)
    sums[:, -1] = 0
    kept = np.minimum.accumulate(sums, 1).clip(0)
    next_even = pairs[np.arange(len(normal)), (kept > 0).sum(1), 0]
    time = 2 * kept.sum(1) - 1 + next_even.clip(0)
    return np.asarray(chains * draws / np.maximum(time, 1 / np.log10(chains * draws)))
