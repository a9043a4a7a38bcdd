"""The Gaussian fields of a stored draw. The store does not hold them, so they are drawn given the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.render.fields.adjustable import AdjustableMaps
from pcatde_dist.render.fields.conditional import Conditional
from pcatde_dist.render.fields.ellipses import EllipseMaps
from pcatde_dist.render.fields.maps import FieldMaps
from pcatde_dist.render.fields.noise_maps import NoiseMaps, draw_fields
from pcatde_dist.store.reader import Store
from pcatde_dist.store.settled import GROUP

KINDS = ("cloud", "faint", "noise")
OF_SHAPES = ("template_x", "template_y", "template_size", "template_ellipticity")
ADJUSTED_BY = (*OF_SHAPES, "einstein_radius", "lens_nfw_share", "lens_deficit")


class FieldDraws:
    def __init__(self, store: Store) -> None:
        assert store.settled
        fields = Fields(store.problem, store.settled)
        self._maps, self._rng = FieldMaps(fields), np.random.default_rng(0)
        self._conditional = Conditional(self._maps)
        self._ellipses = EllipseMaps(self._maps) if store.problem.resolved else None
        self._problem, self._adjustable = store.problem, AdjustableMaps(self._maps)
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

    def render_adjustable(self, draw: Mapping[str, Any]) -> tuple[list[Floats], list[list[Floats]]]:
        """For each band: what inferred shapes add to the templates, and any lens's deficit."""
        problem, maps = self._problem, self._adjustable
        reshaping: list[Floats] = [np.zeros(usable.shape) for usable in self._usable]
        for n, template in enumerate(problem.templates):
            if template.shape is not None:
                x, y, size, ellipticity = (draw[name][template.shape] for name in OF_SHAPES)
                vector = np.array(
                    [x, y, np.log(size / (problem.bands[0].pixel_size or 1)), *ellipticity], float
                )
                for image, change in zip(
                    reshaping, maps.of_term(maps.terms.reshaping(template, vector)), strict=True
                ):
                    image += draw["template_amplitude"][n] * change
        if not (lens := problem.lens):
            return reshaping, [[] for _ in self._usable]
        place = lens.place_of(draw.get("einstein_radius"), draw.get("lens_nfw_share", 0))
        deficit = maps.of_term(maps.terms.deficit(lens.shares(place)))
        return reshaping, [[draw["lens_deficit"] * image] for image in deficit]

    def _means(self, images: Sequence[Floats]) -> list[float]:
        return [
            float(image[usable].mean(dtype=float)) for image, usable in zip(images, self._usable, strict=True)
        ]
