"""Each field is white noise on the lattice, whose strength may vary from site to site, through a filter.

A state's `field` holds that noise, as (layer, y, x). Layers with no power are left out.
"""

from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import fft

from pcatde_dist.arrays import Complexes, Floats
from pcatde_dist.model.fields import shapes
from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.model.fields.shapes import BEAM, SMOOTHINGS
from pcatde_dist.model.fields.views import views_of
from pcatde_dist.model.problem import Problem

# The white noise is never taken for less than these shares of a beam-sized field's peak power. No beam is
# known well enough to trust a mode only because the fields have no power there.
LEAST_WHITE = 1e-3
LEAST_WHITE_AT_EDGE = 0.1  # where a field and the wing of a source beyond the data look nearly alike
# Under a cloud, those modes hold the map's artefacts, which would become sources. But noise that the map
# lacks also turns away real faint sources, so it is not added where the map's own comes near the artefacts.
ARTEFACTS, HIDDEN_BY_NOISE = 0.02, 3.0  # a share of the cloud's peak power, less so many times the noise's
FINE_SHARE = 0.1  # of the noise on a source. A cloud's white part that is weaker needs no layer of its own


class Layer(NamedTuple):
    kind: Literal["faint", "cloud", "noise"]
    factors: Floats  # (band,): through the beams, the flux in each band of a site that holds 1
    sd: Floats  # on each site
    power: Floats | None = None  # of each mode; None for a white field
    through_beams: bool = True  # and through the filters
    smoothing: float = 0.0  # of noise that a Gaussian has smoothed: its covariance over the beam's

    @property
    def is_fine(self) -> bool:
        """Whether it has the beam's scale, and so can take a source's shape."""
        return self.power is None or self.smoothing > 0


class Fields:
    def __init__(self, problem: Problem, settled: Settled) -> None:
        assert problem.fields
        self.stated, self.settled, self.views = problem, settled, views_of(problem)
        self.prior, self.lattice = problem.fields, problem.fields.lattice
        self.areas = np.array([view.beam_area for view in self.views])
        layers = [*self._faint_layers(), *self._cloud_layers(), *self._noise_layers()]
        self.layers = [layer for layer in layers if layer.factors.any()]
        self.sd = np.array([layer.sd for layer in self.layers]).reshape(-1, *self.lattice.shape)

    def response(self, layer: Layer, b: int) -> Complexes:
        """What each mode of a layer makes in band `b`."""
        view = self.views[b]
        through = view.response if layer.through_beams else np.ones(view.response.shape)
        return np.asarray(layer.factors[b] * through * (1 if layer.power is None else layer.power**0.5))

    def render(self, b: int, values: Floats) -> Floats:
        spectrum = np.zeros(self.views[b].response.shape, complex)
        for layer, image in zip(self.layers, values, strict=True):
            spectrum += self.response(layer, b) * fft.rfft2(image.astype(float))
        return self.views[b].on_pixels(fft.irfft2(spectrum, self.lattice.shape))

    def log_prior(self, values: Floats) -> float:
        return -float(np.square(values / self.sd).sum()) / 2

    def measured_variance(self, b: int) -> Floats:
        """Of the white noise in each of the band's pixels."""
        view, settled = self.views[b], self.settled
        envelope = view.at_nearest_sites(settled.envelope)
        return np.asarray(settled.white[b] * view.band.error**2 + settled.rough[b] * envelope**2)

    @cached_property
    def problem(self) -> Problem:
        """With the white noise for its errors."""
        bands, cloud = [], self.settled.cloud
        for b, view in enumerate(self.views):
            measured = self.measured_variance(b)
            least, artefacts = 0 * measured, -HIDDEN_BY_NOISE * measured
            for layer in (layer for layer in self.layers if layer.is_fine):
                peak = layer.factors[b] * (view.beam_area if layer.through_beams else 1)
                power = view.pixels_a_site * (peak * view.at_nearest_sites(layer.sd)) ** 2
                if layer.kind == "cloud":  # its white part fades as it is made finer, and this must not
                    power *= shapes.cloud_at_beam_scale(self.views, cloud) / cloud[-1]
                    artefacts += ARTEFACTS * power
                least += np.where(view.at_edge, LEAST_WHITE_AT_EDGE, LEAST_WHITE) * power
            bands.append(replace(view.band, error=np.sqrt(np.max([measured, least, artefacts], 0))))
        return replace(self.stated, bands=tuple(bands))

    def _faint_layers(self) -> list[Layer]:
        if not self.settled.faint:
            return []
        sd = np.full(self.lattice.shape, np.sqrt(self.settled.faint))
        return [Layer("faint", colors, sd) for colors in self.settled.faint_colors]

    def _cloud_layers(self) -> list[Layer]:
        settled = self.settled
        if not settled.cloud.any():
            return []
        factors, power = settled.cloud_colors / self.areas, shapes.cloud_power(self.views, settled.cloud)
        tint = factors * np.sqrt(settled.tint) * shapes.tint_colors(self.views)
        fine, first = np.sqrt(settled.cloud[-1]) * settled.envelope, self.views[0]
        rest = settled.faint + settled.white[0] * first.band.flux_noise**2 / first.beam_area
        layers = [Layer("cloud", factors, fine), Layer("cloud", factors, settled.envelope, power)]
        if (fine.max() * factors[0]) ** 2 < FINE_SHARE * rest:
            layers = [Layer("cloud", factors, settled.envelope, power + settled.cloud[-1])]
        return [*layers, Layer("cloud", tint, settled.envelope, power)]

    def _noise_layers(self) -> list[Layer]:
        layers = []
        for b, (view, powers) in enumerate(zip(self.views, self.settled.noise, strict=True)):
            only, angles, error = np.eye(len(self.views))[b], self.settled.stripe_angle[b], view.local_error
            if powers[BEAM]:
                layers.append(Layer("noise", only / view.beam_area, powers[BEAM] ** 0.5 * error))
            for n in (n for n in SMOOTHINGS if powers[n]):
                power = shapes.noise_power(view, n, angles)
                layers.append(Layer("noise", only, powers[n] ** 0.5 * error, power, False, SMOOTHINGS[n]))
            if others := [n for n in np.flatnonzero(powers).tolist() if n not in (BEAM, *SMOOTHINGS)]:
                power = np.sum([powers[n] * shapes.noise_power(view, n, angles) for n in others], 0)
                layers.append(Layer("noise", only, error, power, False))
        return layers
