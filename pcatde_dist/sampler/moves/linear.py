"""The linear terms and the diffuse spectrum: in one block where the modes are few, and else scale by scale.

A chain calls `renew` every `period` sweeps, or `start_period` while it starts, and `stir` in between.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.sampler.linear.curvature import band_sums
from pcatde_dist.sampler.moves.gibbs import LinearBlock
from pcatde_dist.sampler.moves.octave import Octave
from pcatde_dist.sampler.moves.spectrum import rescale_spectrum, walk_spectrum
from pcatde_dist.sampler.moves.template import TemplateLines
from pcatde_dist.sampler.residual import Residual
from pcatde_dist.sampler.state import ChainState

DENSE_ORDER = 16  # the highest that is solved in one block
COARSE_ORDER = 12  # of that block, under the octaves of a higher order
FEW_TERMS = 500  # of a larger block, only the modes that the data see are drawn after every sweep
OVERSHOOT = 0.9


def linear_moves(residual: Residual) -> "OneBlock | ScaleByScale":
    return OneBlock(residual) if residual.terms.order <= DENSE_ORDER else ScaleByScale(residual)


class OneBlock:
    def __init__(self, residual: Residual) -> None:
        self._residual, terms = residual, residual.terms
        sums = [band_sums(terms, b) for b in range(len(residual.pulls))]
        self.block = LinearBlock.up_to(terms, sums, terms.order)
        self._stirred = self.block.visible() if terms.size > FEW_TERMS else self.block
        # A change to the prior costs a factoring, which at 400 terms is worth about a small map's sweep.
        self.period = min(3 + int((terms.size / 400) ** 3), 12)
        self.start_period = min(self.period, 6)

    def marginalize(self, state: ChainState) -> None:
        self._residual.shift(state, self.block.step(state, self._residual.gradient(state), 0.0))

    def renew(self, state: ChainState, rng: np.random.Generator) -> None:
        gradient = self._residual.gradient(state)
        moved = walk_spectrum(self._residual.terms, self.block, state, gradient, rng)
        fresh = moved or self._stirred is not self.block  # modes that are seldom drawn should forget at once
        self._draw(self.block, state, gradient, 0 if fresh else OVERSHOOT, rng)

    def stir(self, state: ChainState, rng: np.random.Generator, sweep: int) -> None:
        self._draw(self._stirred, state, self._residual.gradient(state), OVERSHOOT, rng)

    def _draw(
        self,
        block: LinearBlock,
        state: ChainState,
        gradient: Floats,
        overshoot: float,
        rng: np.random.Generator,
    ) -> None:
        noise = rng.standard_normal(len(block.places))
        self._residual.shift(state, block.step(state, gradient, noise, overshoot))


class ScaleByScale:
    """Three quarters of the series' freedom lies off the frame, where only the prior holds it.

    The weaker that prior is beside the data, the longer a trajectory must be to move it. That is so at
    low orders, where a force is cheap. So trajectories of growing length take the modes up to half the
    order, a quarter and so on, and the lowest are drawn in one block.
    """

    period, start_period, _stride = 12, 3, 3

    def __init__(self, residual: Residual) -> None:
        self._residual, terms = residual, residual.terms
        sums = [band_sums(terms, b) for b in range(len(residual.pulls))]
        coarse = min(COARSE_ORDER, terms.order // 2)
        count = max(round(np.log2(terms.order / coarse)), 1)
        orders = np.geomspace(terms.order, coarse, count + 1).round().astype(int).tolist()
        self.octaves = [Octave(terms, sums, orders[n], orders[n + 1], residual.threads) for n in range(count)]
        self.block = LinearBlock.up_to(terms, sums, coarse)
        self._templates = TemplateLines(terms, sums) if terms.problem.templates else None

    def marginalize(self, state: ChainState) -> None:
        """The finer modes keep what the data do not see, since losing it would pull the spectrum down."""
        with self._moving(state) as gradient:
            state["linear"] += self.block.step(state, gradient, 0.0)
        for octave in self.octaves[::-1]:
            with self._moving(state) as gradient:
                octave.descend(state, gradient)

    def renew(self, state: ChainState, rng: np.random.Generator) -> None:
        with self._moving(state) as gradient:
            rescale_spectrum(self._residual.terms, self.octaves[0].curvature, state, gradient, rng)
            if self._templates:
                self._templates.move(state, gradient, rng)
            for octave in self.octaves:
                octave.move(state, gradient, rng, thorough=True)
            state["linear"] += self.block.step(state, gradient, rng.standard_normal(len(self.block.places)))

    def stir(self, state: ChainState, rng: np.random.Generator, sweep: int) -> None:
        if sweep % self._stride == 0:
            with self._moving(state) as gradient:
                self.octaves[0].move(state, gradient, rng, thorough=False)

    @contextmanager
    def _moving(self, state: ChainState) -> Iterator[Floats]:
        """Gives the gradient, and brings the residual up to the terms afterwards."""
        before = state["linear"].copy()
        yield self._residual.gradient(state)
        change, state["linear"] = state["linear"] - before, before
        self._residual.shift(state, change)
