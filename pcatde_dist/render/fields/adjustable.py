"""`AdjustableTerms.render`, for all bands at once and in single precision."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.adjustable import AdjustableTerms, OnLattice
from pcatde_dist.model.state import State
from pcatde_dist.render.fields.maps import FieldMaps


class AdjustableMaps:
    def __init__(self, maps: FieldMaps) -> None:
        self._maps, self.terms = maps, AdjustableTerms(maps.fields)

    def of_term(self, term: OnLattice) -> list[Floats]:
        in_bands = term.factors.T.astype(np.float32) @ self._maps.spectra(term.images)
        return self._maps.on_pixels(self._maps.of_points * in_bands)

    def render(self, state: State) -> list[Floats]:
        images = [self.terms.stated_map(b, state) for b in range(len(self._maps.of_points))]
        for term, amplitude in zip(self.terms.on_lattice(state), state["adjustable"], strict=True):
            for image, part in zip(images, self.of_term(term), strict=True):
                image += amplitude * part
        return images
