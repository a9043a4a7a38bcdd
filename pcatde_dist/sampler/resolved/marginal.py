"""A change in the sources' light, with the fields making up for it as they would at one level of the cloud.

The fields change linearly with the light, which is a shear. So along such changes the log posterior is
exactly quadratic. Its gradient is found here exactly, and its curvature roughly, from a few modes.
"""

from collections import deque

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import State
from pcatde_dist.render.fields.conditional import Conditional
from pcatde_dist.sampler.residual import Residual
from pcatde_dist.sampler.resolved.curvature import Curvature


class Marginal:
    def __init__(self, residual: Residual, conditional: Conditional, level: int) -> None:
        assert residual.ellipses
        self._residual, self._conditional, self._level = residual, conditional, level
        self.ellipses, self.curvature = residual.ellipses, Curvature(residual.ellipses, conditional, level)
        self._gradients: deque[tuple[Floats, Floats]] = deque(maxlen=2)

    def share(self, x: Floats, y: Floats) -> Floats:
        """How far each place belongs to this level."""
        share = self._conditional.levels[self._level].share
        return self.ellipses.lattice.at_nearest_sites(share, x, y).clip(max=1)

    def gradient(self, state: State) -> Floats:
        """For `EllipseMaps.overlaps`. The last two are kept by their field, until `forget`."""
        for field, images in self._gradients:
            if field is state["field"]:
                return images
        scaled = zip(band_factors(state).weight.tolist(), self._residual.weighted, strict=True)
        weighted = [scale * image for scale, image in scaled]
        images = self.ellipses.transposed(
            self._conditional.whitened_spectra(weighted, state["field"], self._level)
        )
        self._gradients.append((state["field"], images))
        return images

    def gains(self, state: State, sources: Catalog, option: Ints, held: Ints, options: int) -> Floats:
        """(actor, option): roughly, in the maps' and the fields' log density, but for a constant an actor."""
        size = len(held) * options
        linear = np.bincount(option, self.ellipses.overlaps(self.gradient(state), sources), size)
        costs = self.curvature.costs(
            sources, np.searchsorted(option, np.arange(size + 1)), held, band_factors(state).weight
        )
        return np.asarray(linear.reshape(costs.shape) - costs)

    def forget(self) -> None:
        """For when anything but `add` has changed the state."""
        self._gradients.clear()

    def add(self, state: State, change: Catalog) -> float:
        """Changes the residual and the fields, and gives the gain in their log density."""
        residual, maps, is_resolved = self._residual, self._conditional.maps, change.is_resolved
        before = residual.chi2()
        light = of_resolved = self.ellipses.in_bands(change.take(is_resolved))
        if not is_resolved.all():
            points = change.take(~is_resolved)
            light = light + self.ellipses.in_bands(points)
            for b in range(len(before)):
                residual.subtract_points(b, points.x, points.y, points.flux)
        spectra = -self._conditional.mean_spectra(light, self._level)
        residual.subtract_spectra(of_resolved + maps.in_bands(spectra))
        step = maps.images(spectra)
        of_fields = np.sum(self._conditional.prior * step * (2 * state["field"] + step), dtype=float)
        state["field"] = state["field"] + step
        residual.follow_fields(state)
        return float(band_factors(state).weight @ (before - residual.chi2()) - of_fields) / 2


def marginals(residual: Residual, error_scale: float = 1.0) -> list[Marginal]:
    """One for each level of the cloud."""
    assert residual.field_maps
    conditional = residual.conditional if error_scale == 1 else Conditional(residual.field_maps, error_scale)
    return [Marginal(residual, conditional, level) for level in range(len(conditional.levels))]
