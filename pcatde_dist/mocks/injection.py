"""Known sources and template signals, at random places on real maps."""

import numpy as np
from astropy import units as u
from scipy import ndimage

from pcatde_dist.arrays import Floats
from pcatde_dist.config.fields import suggestion
from pcatde_dist.config.inject import InjectSettings
from pcatde_dist.config.load import validate
from pcatde_dist.config.settings import Settings
from pcatde_dist.config.templates import TemplateSettings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.inputs.instrument import measured_bands
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.mocks.added import Addition
from pcatde_dist.mocks.simulate import Mock, add_signals, map_hdu
from pcatde_dist.mocks.streams import Streams
from pcatde_dist.model.problem import Template

FLUX_RANGE = 30.0  # by default, the brightest over sources.min_flux
CLEARANCE = 2.0  # FWHM of the widest beam, between a copied template's peak and the edge or the original's


class Injector:
    """Reads the maps once, for any number of realizations."""

    def __init__(self, settings: Settings, recipe: InjectSettings) -> None:
        self._problem, filled, _ = build_problem(settings)
        # The default floor depends on the map, and must not move with what is added to it.
        sources = settings.sources.model_copy(update={"min_flux": filled.sources.min_flux})
        self.settings = settings.model_copy(update={"sources": sources})
        self._recipe, self._survey = recipe, measured_bands(settings).bands
        prior = self._problem.sources
        usual, fluxes = np.exp([0, *prior.color_mean]), (prior.min_flux, FLUX_RANGE * prior.min_flux)
        self._addition = Addition(recipe, "inject", self._survey, usual, fluxes)
        self._templates = {label: self._template(label) for label in recipe.amplitudes}
        self._amplitudes = {label: self._amplitude(each) for label, each in self._templates.items()}

    def realize(self, realization: int) -> tuple[Mock, dict[str, float]]:
        """The maps with their additions, and the true amplitudes of the templates that the fit gains."""
        streams = Streams("injection", self._recipe.seed, realization)
        catalog = self._addition.draw(streams("sources")) if self._recipe.adds_sources else None
        copies = self._moved_templates(streams("templates"))
        bands = {each.band.name: each.band for each in self._survey}
        glow = {name: np.zeros(band.image.shape) for name, band in bands.items()}
        added, truths = [], {}
        for label, images in copies.items():
            for name, image in images.items():
                glow[name] += self._amplitudes[label] * image
            is_number = not self._templates[label].unit
            maps = {
                name: map_hdu(bands[name], image, bands[name].level_unit if is_number else None)
                for name, image in images.items()
            }
            section = {"maps": maps, "convolve": False, "colors": dict.fromkeys(maps, 1)}
            added.append(validate(TemplateSettings, {"name": f"injected_{label}", **section}))
            truths[added[-1].name] = self._amplitudes[label]
        settings = self.settings.model_copy(update={"templates": (*self.settings.templates, *added)})
        return add_signals(settings, self._survey, catalog, maps=list(glow.values())), truths

    def negated(self) -> Settings:
        """Of the maps times -1, with no known sources. Whatever a fit finds there is false."""
        images = [-2 * each.band.image for each in self._survey]
        return add_signals(
            self.settings.model_copy(update={"known": None}), self._survey, maps=images
        ).settings

    def _template(self, label: str) -> Template:
        fitted = {template.label: template for template in self._problem.templates}
        if label not in fitted:
            hint = suggestion(label, fitted) if fitted else "add a [[templates]] section for its shape"
            raise InputError(f"inject.amplitudes: no template has the amplitude {label!r}; {hint}")
        return fitted[label]

    def _amplitude(self, template: Template) -> float:
        given, key = self._recipe.amplitudes[template.label], f"inject.amplitudes.{template.label}"
        if given.value and (given.unit == u.one) == bool(template.unit):
            kind = f"a level, as in {template.unit}" if template.unit else "a pure number"
            raise InputError(f"{key}: this amplitude is {kind}")
        if given.unit == u.one:
            return float(given.value)
        return self._first_band(template).calibration.level(given, key)

    def _first_band(self, template: Template) -> LoadedBand:
        return next(each for each in self._survey if each.band.name in template.images)

    def _moved_templates(self, rng: np.random.Generator) -> dict[str, dict[str, Floats]]:
        """All by one shift. Left in place, a copy would only add its amplitude to the original's."""
        if not self._templates:
            return {}
        first = next(iter(self._templates.values()))
        band, reference = self._first_band(first).band, self._survey[0].band
        row, column = np.unravel_index(np.abs(first.images[band.name]).argmax(), band.image.shape)
        peak = np.array(band.to_reference(np.array(float(column)), np.array(float(row))))
        clearance = CLEARANCE * max(each.band.reference_fwhm for each in self._survey)
        covered = np.pad(ndimage.binary_fill_holes(reference.usable), 1)
        inside = reference.usable & (ndimage.distance_transform_edt(covered)[1:-1, 1:-1] > clearance)
        places = np.argwhere(inside)[:, ::-1]
        places = places[np.hypot(*(places - peak).T) > clearance]
        if not len(places):
            raise InputError("inject.amplitudes: the map is too small for a second copy of the template")
        ends = np.transpose([peak, places[rng.integers(len(places))]])
        shifts = {e.band.name: np.diff(e.band.from_reference(*ends))[::-1, 0] for e in self._survey}
        return {
            label: {n: ndimage.shift(image, shifts[n], mode="nearest") for n, image in each.images.items()}
            for label, each in self._templates.items()
        }
