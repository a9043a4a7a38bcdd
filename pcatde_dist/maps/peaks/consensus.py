"""The value on which the point sources agree, among measurements of which some are of other things."""

from typing import NamedTuple

import numpy as np

from pcatde_dist.arrays import Bools, Floats

# The share of the peaks that are points, and its prior.
SHARES, SHARE_PRIOR = np.array([0.1, 0.3, 0.5, 0.7, 0.9]), np.array([0.05, 0.1, 0.15, 0.25, 0.45])
UNLUCKY, UNLUCKY_VARIANCE = 0.15, 6.0  # the points that a neighbour disturbs, and by what factor
NEAR_STATED = 0.15  # of the prior's width, where the stated value is right
STATED_LOG_ODDS = 1.0
SIGNIFICANT = 10.0  # in chi-squared
STARTS, STEPS = 8, 6
PINNED = 1e-7  # a standard deviation


class Others(NamedTuple):
    """A mixture of Gaussians: what anything but a point adds to the value."""

    shares: Floats
    means: Floats
    covariances: Floats


class Consensus(NamedTuple):
    value: Floats
    covariance: Floats
    is_point: Bools
    log_evidence: float
    sd: Floats  # of the prior

    def is_significant(self, part: list[int], caution: float = 1.0) -> bool:
        """`caution` multiplies the variance."""
        value = self.value[part]
        return bool(
            value @ np.linalg.solve(self.covariance[np.ix_(part, part)], value) > caution * SIGNIFICANT
        )


class Measurements:
    def __init__(self, values: Floats, covariances: Floats, others: Others, may_be_point: Bools) -> None:
        of_points = covariances[:, None] * np.array([1, UNLUCKY_VARIANCE])[:, None, None]
        by_kind = np.concatenate([of_points, covariances[:, None] + others.covariances], 1)
        self._values, self._precisions = values, np.linalg.inv(by_kind)
        self._means = np.vstack([np.zeros((2, values.shape[1])), others.means])
        self._log_norms = np.log([1 - UNLUCKY, UNLUCKY, *others.shares]) - np.linalg.slogdet(by_kind)[1] / 2
        self._log_norms[~may_be_point, :2] -= 1e3

    def likeliest(self, sd: Floats) -> Consensus:
        """Under a prior about zero that is that wide or, if the stated value is right, far narrower."""
        best = max(
            (self.near(start, sd) for start in [0 * sd, *self._values[:STARTS] * (sd > 0)]),
            key=lambda each: each.log_evidence,
        )
        stated = self.near_stated(sd)
        return best if best.log_evidence > stated.log_evidence + STATED_LOG_ODDS else stated

    def near_stated(self, sd: Floats) -> Consensus:
        return self.near(0 * sd, NEAR_STATED * sd)

    def near(self, start: Floats, sd: Floats) -> Consensus:
        """By expectation and maximisation, with Laplace's evidence. Only the points pull."""
        value, prior = start, np.maximum(sd, PINNED) ** -2.0
        for _ in range(STEPS):
            pulls = np.einsum("nk,nkij->nij", self._weigh(value)[1], self._precisions[:, :2])
            covariance = np.linalg.inv(pulls.sum(0) + np.diag(prior))
            value = covariance @ np.einsum("nij,nj->i", pulls, self._values)
        log_likelihood, as_points = self._weigh(value)
        log_prior = (np.linalg.slogdet(covariance * prior)[1] - prior @ value**2) / 2
        return Consensus(value * (sd > 0), covariance, as_points.sum(1) > 0.5, log_likelihood + log_prior, sd)

    def _weigh(self, value: Floats) -> tuple[float, Floats]:
        """The log likelihood, and each peak's chance of being either kind of point."""
        off = self._values[:, None] - self._means - value
        logs = self._log_norms - np.einsum("nki,nkij,nkj->nk", off, self._precisions, off) / 2
        highest = logs.max(1)
        densities = np.exp(logs - highest[:, None])
        mixed = np.outer(SHARES, densities[:, :2].sum(1)) + np.outer(1 - SHARES, densities[:, 2:].sum(1))
        by_share = np.log(mixed).sum(1) + np.log(SHARE_PRIOR)
        total = np.logaddexp.reduce(by_share)
        chances = densities[:, :2] * ((np.exp(by_share - total) * SHARES) @ (1 / mixed))[:, None]
        return float(total + highest.sum()), chances
