"""The Gaussian fields of a stored draw. The store does not hold them, so they are drawn given the rest."""

from collections.abc import Sequence

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.render.fields.conditional import Conditional
from pcatde_dist.render.fields.ellipses import EllipseMaps
from pcatde_dist.render.fields.maps import FieldMaps
from pcatde_dist.render.fields.noise_maps import NoiseMaps, draw_fields
from pcatde_dist.store.reader import Store
from pcatde_dist.store.settled import GROUP

KINDS = ("cloud", "faint", "noise")


class FieldDraws:
    def __init__(self, store: Store) -> None:
        assert store.settled
        fields = Fields(store.problem, store.settled)
        self._maps, self._rng = FieldMaps(fields), np.random.default_rng(0)
        self._conditional = Conditional(self._maps)
        self._ellipses = EllipseMaps(self._maps) if store.problem.resolved else None
        self._usable = [band.usable for band in store.problem.bands]
        self._kinds = np.array([[layer.kind == kind for layer in fields.layers] for kind in KINDS], bool)
        self._sketch = self._maps.in_bands(self._maps.spectra(np.asarray(store.array(f"{GROUP}/field")[...])))
        self._levels = self._means(self._maps.on_pixels(self._sketch))

    def __call__(self, residuals: Sequence[Floats]) -> list[Floats]:
        """One (kind, y, x) array a band. Each map's mean is zero, since the background holds that."""
        raised = [residual + level for residual, level in zip(residuals, self._levels, strict=True)]
        spectra = self._maps.spectra(
            draw_fields(self._conditional, NoiseMaps(raised, self._sketch), self._rng)
        )
        by_kind = [self._maps.render(spectra * chosen[:, None]) for chosen in self._kinds]
        centered = [
            [image - mean for image, mean in zip(maps, self._means(maps), strict=True)] for maps in by_kind
        ]
        return [np.array(parts) for parts in zip(*centered, strict=True)]

    def render_resolved(self, catalog: Catalog) -> list[list[Floats]]:
        """For each band, the map of the resolved sources, if the model has any."""
        if not self._ellipses:
            return [[] for _ in self._usable]
        return [
            [image]
            for image in self._maps.on_pixels(self._ellipses.in_bands(catalog.take(catalog.is_resolved)))
        ]

    def _means(self, images: Sequence[Floats]) -> list[float]:
        return [
            float(image[usable].mean(dtype=float)) for image, usable in zip(images, self._usable, strict=True)
        ]
