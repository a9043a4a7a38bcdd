"""Coordinates for the cloud beyond the data, in which its Gaussian is nearly a unit normal there.

`Conditional` takes steps as short as the data would allow everywhere, so past a map's edge a strong cloud
would hardly move, and the sources near that edge would wait for it. These change the sky as a draw from the
prior would, but each octave fades out on its own scale before it reaches any data. The cloud has no mean, so
the backgrounds take that of the change.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt

from pcatde_dist.arrays import Bools, Complexes, Floats
from pcatde_dist.model.fields import shapes
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.render.fields.conditional import Conditional

FADE_WAVES = 0.35  # the distance over which an octave fades, in its wavelengths
STIFF = 100.0  # an octave with less power, over the white noise's, moves well enough without these
SOFTENING = 0.1  # of the cloud's white part, under which a mode's power is not inverted


class Beyond:
    def __init__(self, conditional: Conditional) -> None:
        self._conditional, self._maps, fields = conditional, conditional.maps, conditional.maps.fields
        chosen = {
            n: layer for n, layer in enumerate(fields.layers) if layer.kind == "cloud" and not layer.is_fine
        }
        self._layers, self._sd = list(chosen), fields.sd[list(chosen)].astype(np.float32)
        power = np.array([layer.power for layer in chosen.values()], np.float32).reshape(
            -1, self._maps.responses.shape[2]
        )
        strongest = fields.settled.envelope.max() ** 2 * conditional.levels[-1].weights[0]
        self.octaves = [
            (share * power**0.5, window)
            for share, window in _octaves(fields, strongest * fields.settled.cloud > STIFF)
        ]
        if self.octaves:
            self._inverse = power**0.5 / (power + np.float32(SOFTENING * fields.settled.cloud[-1]))
            self._inverse[:, 0] = 0
            gains = [view.response[0, 0].real for view in fields.views]
            self._to_backgrounds = (gains * np.array([layer.factors for layer in chosen.values()])).T
            self._background_prior = fields.problem.background_sd**-2.0

    def noise(self, rng: np.random.Generator) -> Floats:
        return rng.standard_normal(self._sd.size, np.float32)

    def change(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """Of the fields and of the backgrounds."""
        spectra, backgrounds = self._spread(coordinates)
        return self._maps.images(spectra), backgrounds

    def gradient(self, weighted_residuals: Sequence[Floats], values: Floats, backgrounds: Floats) -> Floats:
        from_prior = self._maps.spectra(self._conditional.prior * values)
        return self._gather(weighted_residuals, -from_prior, -self._background_prior * backgrounds)

    def times(self, coordinates: Floats, scales: Sequence[float] = ()) -> Floats:
        conditional, (spectra, backgrounds) = self._conditional, self._spread(coordinates)
        images = [a + b for a, b in zip(self._maps.render(spectra), backgrounds.tolist(), strict=True)]
        return self._gather(
            conditional.weigh(images, scales),
            conditional.prior_times(spectra),
            self._background_prior * backgrounds,
        )

    def _spread(self, coordinates: Floats) -> tuple[Complexes, Floats]:
        maps = self._maps
        drawn = maps.spectra(self._sd * coordinates.reshape(self._sd.shape))
        sky = np.sum([window * maps.images(amplitude * drawn) for amplitude, window in self.octaves], 0)
        spectra = np.zeros(maps.responses.shape[1:], np.complex64)
        spectra[self._layers] = self._inverse * maps.spectra(sky)
        return spectra, self._to_backgrounds @ sky.mean((1, 2), float)

    def _gather(self, weighted: Sequence[Floats], on_fields: Complexes, on_backgrounds: Floats) -> Floats:
        """The transpose, for forces on the bands' pixels, the fields and the backgrounds."""
        maps = self._maps
        sky = maps.images(self._inverse * (maps.project(weighted) + on_fields)[self._layers])
        on_means = (on_backgrounds + [image.sum(dtype=float) for image in weighted]) @ self._to_backgrounds
        sky += (on_means / sky[0].size)[:, None, None]
        drawn = np.sum([amplitude * maps.spectra(window * sky) for amplitude, window in self.octaves], 0)
        return np.asarray(self._sd * maps.images(drawn)).ravel()


def _octaves(fields: Fields, wanted: Bools) -> list[tuple[Floats, Floats]]:
    """Each one's share of the modes, and its window. The finest is nearly white, and needs none."""
    if not np.any(wanted[:-1]):
        return []
    seen = np.any([view.seen for view in fields.views], 0)
    rows, columns = (side // 2 for side in seen.shape)
    wrapped = np.pad(~seen, ((rows, rows), (columns, columns)), "wrap")
    distance, nodes = (
        distance_transform_edt(wrapped)[rows:-rows, columns:-columns],
        shapes.cloud_nodes(fields.views),
    )
    return [
        (
            shapes.node_weight(fields.views, unit).ravel().astype(np.float32),
            np.sin(np.pi / 2 * (distance * k / FADE_WAVES).clip(0, 1), dtype=np.float32) ** 2,
        )
        for k, unit, is_wanted in zip(nodes[:-1], np.eye(len(nodes)), wanted, strict=False)
        if is_wanted and distance.max() * k > FADE_WAVES / 4
    ]
