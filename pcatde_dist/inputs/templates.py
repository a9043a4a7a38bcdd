"""From [[templates]] sections to the problem's linear terms."""

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.config.fields import require_names
from pcatde_dist.config.limits import require_plausible
from pcatde_dist.config.settings import Settings
from pcatde_dist.config.templates import EVERY_BAND, AmplitudePrior, TemplateSettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.maps.map_files import MapFiles
from pcatde_dist.maps.templates import map_image, place_profile, profile_image, round_profile
from pcatde_dist.model import ellipses
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.problem import Template, TemplateShape

# Of a template's norm: what must remain once the backgrounds and earlier templates are fitted to it.
_DISTINCT = 1e-4
_PLAUSIBLE_PEAKS = (1e-15, 1e15)
_VANISHING = 1e-6  # of a profile's peak
_SMALLEST_INFERRED = 2  # pixels, since the lattice must resolve it
_RADII = np.append(0, np.geomspace(1e-3, 1e3, 600))  # over the size


def build_templates(
    sections: tuple[TemplateSettings, ...], loaded: list[LoadedBand], notes: list[str]
) -> tuple[Template, ...]:
    by_name = {each.band.name: each for each in loaded}
    templates: list[Template] = []
    with MapFiles(notes) as files:
        for index, section in enumerate(sections):
            key = f"templates.{index}"
            names = list(section.maps or section.bands or section.colors or by_name)
            require_names(names, by_name, f"{key}.{'maps' if section.maps else 'bands'}")
            require_names(set(section.prior) - {EVERY_BAND}, names, f"{key}.prior")
            seen = {
                name: _image(section, key, by_name[name], loaded[0], files, notes)
                for name in by_name
                if name in names
            }
            shape = sum(each.infers_shape for each in sections[:index]) if section.infers_shape else None
            templates += _amplitudes(section, key, seen, by_name, shape)
    labels = [template.label for template in templates]
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"templates: two amplitudes are called {repeated[0]!r}; change a name")
    _check_distinct(templates, loaded)
    return tuple(templates)


def build_shapes(settings: Settings, reference: Grid) -> tuple[TemplateShape, ...]:
    """Of the profiles whose shape is inferred."""
    shapes = []
    for index, section in enumerate(settings.templates):
        key = f"templates.{index}"
        if not (section.infers_shape and section.center):
            continue
        if settings.model.ideal:
            raise InputError(f"{key}: the ideal model infers no shape; remove its errors, or model.ideal")
        center, axes = place_profile(section, key, reference)
        shape = ellipses.shape_of((axes @ axes.T)[[0, 0, 1], [0, 1, 1]] / FWHM_PER_SIGMA**2)
        size, of_center, of_size = (
            0 if (length := getattr(section, name)) is None else reference.pixels(length, f"{key}.{name}")
            for name in ("size", "center_error", "size_error")
        )
        if size < _SMALLEST_INFERRED:
            raise InputError(f"{key}.size: to infer a shape, it must be {_SMALLEST_INFERRED} pixels or more")
        if of_size > size or of_center > max(reference.shape):
            raise InputError(f"{key}: size_error must be under the size, and center_error under the map's")
        sd = np.array([of_center, of_center, of_size / size, *[section.ellipticity_error or 0] * 2], float)
        shapes.append(
            TemplateShape(section.name, _RADII, round_profile(section)(_RADII), np.append(center, shape), sd)
        )
    return tuple(shapes)


def _image(
    section: TemplateSettings,
    key: str,
    loaded: LoadedBand,
    first: LoadedBand,
    files: MapFiles,
    notes: list[str],
) -> tuple[Floats, bool]:
    """The map, and whether it has a unit."""
    band, factor, uncovered = loaded.band, None, 0
    if section.profile:
        image = profile_image(section, key, loaded.grid, first.grid, band)
        origin = f"{section.profile} profile"
    else:
        layer = files.layer(section.maps[band.name], "image")
        image, uncovered = map_image(section, key, layer, loaded)
        origin = layer.label
        if units := [unit for unit in layer.units() if unit != u.one]:
            if isinstance(units[0], str) or units[1:]:
                raise InputError(f"{origin}: its unit {str(units[-1])!r} is unclear; correct or remove BUNIT")
            factor = loaded.calibration.factor(units[0], origin)
            if units[0].is_equivalent(u.mJy / u.pix):
                factor *= loaded.grid.scale_to(Grid.of_layer(layer)) ** 2
            image = image * factor
    if (highest := np.abs(image[band.usable]).max()) <= (_VANISHING if section.profile else 0):
        raise InputError(
            f"{key}: {section.name!r} is zero on every usable pixel of {band.name}; check where it lies"
        )
    if not _PLAUSIBLE_PEAKS[0] < highest < _PLAUSIBLE_PEAKS[1]:
        raise InputError(
            f"{origin}: values up to {highest:.3g} are absurd; blank them with NaN, or rescale it"
        )
    notes.append(
        f"template {section.name} in {band.name}: {origin}"
        + (", convolved with the beam" if section.convolve else "")
        + (", filtered" if section.transfer or band.transfer else "")
        + (f", zero on {uncovered:,} pixels that it does not cover" if uncovered else "")
        + (f"; amplitude in {band.level_unit}" if factor is None else "; amplitude a pure number")
    )
    return image, factor is not None


def _amplitudes(
    section: TemplateSettings,
    key: str,
    seen: dict[str, tuple[Floats, bool]],
    bands: dict[str, LoadedBand],
    shape: int | None,
) -> list[Template]:
    if section.colors is None:
        groups = {f"{section.name}_{name}": {name: 1.0} for name in seen}
    elif set(section.colors) == set(seen) and len({has_unit for _, has_unit in seen.values()}) == 1:
        groups = {section.name: {name: section.colors[name] for name in seen}}
    else:
        raise InputError(f"{key}.colors: give one factor for each of {', '.join(seen)}, on maps of one kind")
    templates = []
    for label, factors in groups.items():
        name = next(iter(factors))
        is_number = seen[name][1]
        prior = section.prior.get(name, section.prior.get(EVERY_BAND))
        mean, sd = _prior(prior, is_number, bands[name], f"{key}.prior")
        images = {band: factor * seen[band][0] for band, factor in factors.items()}
        if prior:
            level = np.abs(seen[name][0]).max() / np.nanmedian(bands[name].band.error)
            require_plausible(sd * level, f"{key}.prior.sd")
            require_plausible(max(sd, abs(mean)) * level, f"{key}.prior.mean")
        unit = "" if is_number else bands[name].band.level_unit
        by_band = () if shape is None else tuple(factors.get(band, 0.0) for band in bands)
        templates.append(Template(label, images, unit, mean, sd, shape, by_band))
    return templates


def _prior(
    prior: AmplitudePrior | None, is_number: bool, loaded: LoadedBand, key: str
) -> tuple[float, float]:
    def convert(value: u.Quantity | None) -> float:
        if value is None or value.value == 0:
            return 0.0
        if is_number != (value.unit == u.one):
            kind = "a pure number, since its map has a unit" if is_number else f"in {loaded.band.level_unit}"
            raise InputError(f"{key}: this amplitude is {kind}")
        return float(value.value) if is_number else loaded.calibration.level(value, key)

    return (0.0, np.inf) if prior is None else (convert(prior.mean), convert(prior.sd))


def _check_distinct(templates: list[Template], loaded: list[LoadedBand]) -> None:
    """Under flat priors, a template that other terms can mimic leaves the posterior improper."""
    flat = [template for template in templates if np.isinf(template.prior_sd)]
    gram, norms = np.zeros((len(flat), len(flat))), np.zeros(len(flat))
    for band in (each.band for each in loaded):
        if present := [i for i, template in enumerate(flat) if band.name in template.images]:
            weight = band.weight[band.usable]
            columns = np.array([flat[i].images[band.name][band.usable] for i in present])
            norms[present] += columns**2 @ weight
            columns -= (columns @ weight)[:, None] / weight.sum()
            gram[np.ix_(present, present)] += columns * weight @ columns.T
    for i, template in enumerate(flat):
        left = gram[i, i] - gram[i, :i] @ np.linalg.solve(gram[:i, :i], gram[:i, i])
        if not left > _DISTINCT**2 * norms[i]:
            twin = "earlier templates" if gram[i, i] > _DISTINCT**2 * norms[i] else "the background"
            raise InputError(
                f"templates: {template.label!r} cannot be told from {twin}; remove it, or give it a prior"
            )
