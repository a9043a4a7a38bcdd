"""Known sources and template signals, at random places on real maps."""

import numpy as np
from astropy import units as u
from scipy import ndimage

from pcatde_dist.arrays import Floats
from pcatde_dist.config.fields import require_names, suggestion
from pcatde_dist.config.inject import InjectSettings
from pcatde_dist.config.limits import require_plausible
from pcatde_dist.config.load import validate
from pcatde_dist.config.settings import Settings
from pcatde_dist.config.templates import TemplateSettings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.inputs.instrument import measured_bands
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.mocks.simulate import Mock, add_signals, map_hdu
from pcatde_dist.mocks.streams import Streams
from pcatde_dist.mocks.survey import band_names
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Template

BEAMS_A_SOURCE = 40  # squares of one FWHM: few enough sources that they barely add to the crowding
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
        self._log_range, self._ratios = np.log(self._flux_range()), self._flux_ratios()
        self._templates = {label: self._template(label) for label in recipe.amplitudes}
        self._amplitudes = {label: self._amplitude(each) for label, each in self._templates.items()}

    def realize(self, realization: int) -> tuple[Mock, dict[str, float]]:
        """The maps with their additions, and the true amplitudes of the templates that the fit gains."""
        streams = Streams("injection", self._recipe.seed, realization)
        catalog = self._sources(streams("sources")) if self._recipe.adds_sources else None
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

    def _sources(self, rng: np.random.Generator) -> Catalog:
        """Anywhere on the reference band's usable pixels."""
        band = self._survey[0].band
        rows, columns = np.nonzero(band.usable)
        count = self._recipe.sources or max(1, round(len(rows) / band.beam.fwhm**2 / BEAMS_A_SOURCE))
        pixel = rng.integers(len(rows), size=count)
        x, y = np.array([columns[pixel], rows[pixel]]) + rng.uniform(-0.5, 0.5, (2, count))
        flux = np.exp(rng.uniform(self._log_range[0], self._log_range[1], count))
        return Catalog(x, y, np.outer(flux, self._ratios))

    def _flux_range(self) -> tuple[float, float]:
        band, floor = self._survey[0].band, self._problem.sources.min_flux
        if self._recipe.flux is None:
            return floor, FLUX_RANGE * floor
        if not all(flux.unit.is_equivalent(band.flux_unit) for flux in self._recipe.flux):
            raise InputError(f"inject.flux: fluxes in these maps are in {band.flux_unit}")
        ends = [float(flux.to_value(band.flux_unit)) for flux in self._recipe.flux]
        for end in ends:
            require_plausible(end / band.flux_noise, "inject.flux")
        return min(ends), max(ends)

    def _flux_ratios(self) -> Floats:
        """The centre of the fit's own colour prior, unless they are given."""
        names, given = band_names(self._survey), self._recipe.colors
        require_names(given, names, "inject.colors")
        if given.get(names[0], 1) != 1:
            raise InputError(f"inject.colors.{names[0]}: colours are relative to this band, the first")
        usual = np.exp([0, *self._problem.sources.color_mean])
        return np.array([given.get(name, ratio) for name, ratio in zip(names, usual, strict=True)])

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
