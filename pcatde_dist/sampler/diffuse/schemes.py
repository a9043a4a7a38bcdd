"""Two ways to move the linear terms and the spectrum: in one block, or scale by scale."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.state import State
from pcatde_dist.sampler.diffuse.block import LinearBlock
from pcatde_dist.sampler.diffuse.curvature import band_sums
from pcatde_dist.sampler.diffuse.octave import Octave
from pcatde_dist.sampler.diffuse.spectrum import Spectrum
from pcatde_dist.sampler.diffuse.template_lines import TemplateLines
from pcatde_dist.sampler.metropolis import OVERSHOOT
from pcatde_dist.sampler.residual import Residual

COARSE_ORDER = 12  # of the block under the octaves of a higher order
FEW_TERMS = 500  # of a larger block, only the modes that the data see are drawn after every sweep
SWEEPS_A_TRAJECTORY = 3


class OneBlock:
    def __init__(self, residual: Residual) -> None:
        self._residual, terms = residual, residual.terms
        sums = [band_sums(terms, b) for b in range(len(residual.weighted))]
        self.block = LinearBlock.up_to(terms, sums, terms.order)
        self.frequent_block = self.block.visible() if terms.size > FEW_TERMS else self.block
        self.spectrum = Spectrum(terms)

    def marginalize(self, state: State) -> None:
        self._residual.shift(state, self.block.step(state, self._residual.gradient(state), 0.0))

    def redraw(self, state: State, rng: np.random.Generator) -> None:
        gradient = self._residual.gradient(state)
        moved = self.spectrum.walk(self.block, state, gradient, rng)
        # Modes that are seldom drawn should forget at once.
        fresh = moved or self.frequent_block is not self.block
        self._draw(self.block, state, gradient, 0 if fresh else OVERSHOOT, rng)

    def overrelax(self, state: State, rng: np.random.Generator, sweep: int) -> None:
        self._draw(self.frequent_block, state, self._residual.gradient(state), OVERSHOOT, rng)

    def _draw(
        self, block: LinearBlock, state: State, gradient: Floats, overshoot: float, rng: np.random.Generator
    ) -> None:
        noise = rng.standard_normal(len(block.places))
        self._residual.shift(state, block.step(state, gradient, noise, overshoot))


class ScaleByScale:
    """Three quarters of the series' freedom lies off the frame, where only the prior holds it.

    The weaker that prior is beside the data, the longer a trajectory must be to move it. That is so at
    low orders, where a force is cheap. So trajectories of growing length take the modes up to half the
    order, a quarter and so on, and the lowest are drawn in one block.
    """

    def __init__(self, residual: Residual) -> None:
        self._residual, terms = residual, residual.terms
        sums = [band_sums(terms, b) for b in range(len(residual.weighted))]
        coarse = min(COARSE_ORDER, terms.order // 2)
        count = max(round(np.log2(terms.order / coarse)), 1)
        orders = np.geomspace(terms.order, coarse, count + 1).round().astype(int).tolist()
        self.octaves = [Octave(terms, sums, orders[n], orders[n + 1], residual.threads) for n in range(count)]
        self.block = LinearBlock.up_to(terms, sums, coarse)
        self.templates = TemplateLines(terms, sums) if terms.problem.linear_templates else None
        self.spectrum = Spectrum(terms)

    def marginalize(self, state: State) -> None:
        """The finer modes keep what the data do not see, since losing it would pull the spectrum down."""
        with self.moving(state) as gradient:
            state["linear"] += self.block.step(state, gradient, 0.0)
        for octave in self.octaves[::-1]:
            with self.moving(state) as gradient:
                octave.descend(state, gradient)

    def redraw(self, state: State, rng: np.random.Generator) -> None:
        with self.moving(state) as gradient:
            self.spectrum.rescale(self.octaves[0].curvature, state, gradient, rng)
            if self.templates:
                self.templates.move(state, gradient, rng)
            for octave in self.octaves:
                octave.redraw(state, gradient, rng)
            state["linear"] += self.block.step(state, gradient, rng.standard_normal(len(self.block.places)))

    def overrelax(self, state: State, rng: np.random.Generator, sweep: int) -> None:
        if sweep % SWEEPS_A_TRAJECTORY == 0:
            with self.moving(state) as gradient:
                self.octaves[0].overrelax(state, gradient, rng)

    @contextmanager
    def moving(self, state: State) -> Iterator[Floats]:
        """Gives the gradient, and brings the residual up to the terms afterwards."""
        before = state["linear"].copy()
        yield self._residual.gradient(state)
        change, state["linear"] = state["linear"] - before, before
        self._residual.shift(state, change)
