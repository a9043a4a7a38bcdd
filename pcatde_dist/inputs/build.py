"""From settings to the problem that the sampler solves."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from astropy import units as u
from astropy.utils.data import conf as astropy_data

from pcatde_dist.config.limits import MAX_SOURCES
from pcatde_dist.config.priors import FourierSettings, SourceSettings
from pcatde_dist.config.settings import Settings
from pcatde_dist.config.sz import SzSettings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.defaults import depths, fill_fourier, fill_sources
from pcatde_dist.inputs.fields import field_prior
from pcatde_dist.inputs.footprint import expected_sources, mask_outside
from pcatde_dist.inputs.instrument import measured_bands, without_negative_sources
from pcatde_dist.inputs.known import read_known
from pcatde_dist.inputs.lens import build_lens
from pcatde_dist.inputs.priors import fourier_prior, left_out, resolved_prior, source_prior
from pcatde_dist.inputs.sz import sz_bands
from pcatde_dist.inputs.templates import build_shapes, build_templates
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.model.band import Band
from pcatde_dist.model.flaws import describe_flaws
from pcatde_dist.model.optics_words import describe_optics
from pcatde_dist.model.problem import Domain, Labels, Problem


class Prepared(NamedTuple):
    """The inputs of a run, as they were understood."""

    problem: Problem
    settings: Settings  # with the defaults filled in
    notes: list[str]  # what was understood, for the user


def build_problem(settings: Settings) -> Prepared:
    with astropy_data.set_temp("allow_internet", False):
        loaded, margin = measured_bands(settings)
        domain = _domain(loaded[0], margin)
        loaded[1:] = [_within(each, domain, loaded[0].band) for each in loaded[1:]]
        of_templates: list[str] = []
        templates = build_templates(settings.templates, loaded, of_templates)
    if not settings.model.ideal:
        loaded = [without_negative_sources(each, templates) for each in loaded]
    first, domain = loaded[0], _domain(loaded[0], margin)
    notes = [f"{each.band.name}: {note}" for each in loaded for note in _describe_band(each)] + of_templates

    bands = tuple(each.band for each in loaded)
    fields = field_prior(settings, loaded, domain)
    floors = depths(settings.sources, bands, fields)
    sources = fill_sources(settings.sources, bands, margin, floors)
    is_cloud = fields and fields.cloud_colors is not None
    fourier = settings.fourier if is_cloud else fill_fourier(settings.fourier, first.band)
    notes += _describe_defaults("sources", settings.sources, sources)
    notes += _describe_defaults("fourier", settings.fourier, fourier)

    known, table = None, None
    if settings.known:
        known, text = read_known(settings.known, first, domain, settings.model.ideal, notes)
        table = np.frombuffer(text.encode(), np.uint8)
    problem = Problem(
        bands,
        domain,
        source_prior(sources, loaded, floors),
        fourier_prior(fourier, loaded),
        templates,
        known=known,
        inferred=left_out(sources, fourier, loaded, settings.model.ideal),
        fields=fields,
        labels=Labels(np.array([each.wavelength for each in loaded]), table),
        shapes=build_shapes(settings, first.grid),
    )
    with astropy_data.set_temp("allow_internet", False):
        problem = replace(problem, lens=build_lens(settings, loaded, problem, notes))
    if fields and sources.resolved is not False:
        problem = replace(problem, resolved=resolved_prior(problem))
    notes += _describe_inferred(problem)
    if settings.sz != SzSettings():  # so that a fault in it shows before the run
        names = ", ".join(band.name for band in sz_bands(settings.sz, settings.templates, problem))
        notes.append(
            f"sz: from the amplitudes in {names}; outside measurements: {len(settings.sz.measurements)}"
        )
    if (count := expected_sources(problem)) > MAX_SOURCES:
        raise InputError(
            f"sources.min_flux: {sources.min_flux:.3g} implies about {count:.2g} sources, and the limit is "
            f"{MAX_SOURCES:,}; raise it, or cut out a [region]"
        )
    filled = {"bands": tuple(each.settings for each in loaded), "sources": sources, "fourier": fourier}
    return Prepared(problem, settings.model_copy(update=filled), notes)


def _domain(first: LoadedBand, margin: u.Quantity) -> Domain:
    return Domain.around(first.band.usable | first.saturated, first.grid.pixels(margin, "sources.margin"))


def _within(loaded: LoadedBand, domain: Domain, reference: Band) -> LoadedBand:
    band = mask_outside(loaded.band, domain, reference)
    dropped = np.count_nonzero(loaded.band.usable) - np.count_nonzero(band.usable)
    note = [f"pixels left out: {dropped:,} (over a FWHM from where sources may lie)"] if dropped else []
    return loaded._replace(band=band, notes=loaded.notes + note)


def _describe_band(loaded: LoadedBand) -> list[str]:
    band = loaded.band
    return [*loaded.notes, *describe_flaws(band), *describe_optics(band), _summary(band)]


def _summary(band: Band) -> str:
    count = np.count_nonzero(band.usable)
    area = f" ({count * band.pixel_size**2 / 3600:.4g} arcmin2)" if band.pixel_size else ""
    return (
        f"{count:,} usable pixels{area}; median error {np.nanmedian(band.error):.3g} {band.level_unit}, "
        f"or {band.flux_noise:.3g} {band.flux_unit} on a lone source"
    )


def _describe_defaults(section: str, given: SourceSettings | FourierSettings, filled: Any) -> list[str]:
    before, after = (each.model_dump(mode="json", exclude_none=True) for each in (given, filled))
    chosen = [f"{key} = {value}" for key, value in after.items() if key not in before and key != "breaks"]
    return [f"defaults in [{section}]: {', '.join(chosen)}"] if chosen else []


def _describe_inferred(problem: Problem) -> list[str]:
    names = [f"{name} ({', '.join(bands)})" if bands else name for name, bands in problem.inferred.items()]
    notes = [f"inferred: {', '.join(names)}"] if names else []
    if fields := problem.fields:
        parts = {
            f"the errors' scale ({', '.join(fields.rescaled)})": fields.rescaled,
            f"correlated noise ({', '.join(fields.correlated)})": fields.correlated,
            "galaxies under the floor": fields.faint,
            "a cloud": fields.cloud_colors is not None,
        }
        if settled := [name for name, is_on in parts.items() if is_on]:
            notes.append(f"a pilot chain will settle: {', '.join(settled)}")
    if (weights := problem.sources.band_weights) is not None:
        floors = (
            f"{problem.sources.min_flux / w:.3g} in {n}"
            for n, w in zip(problem.band_names, weights, strict=True)
        )
        notes.append(
            f"a source counts above any of these fluxes, in {problem.bands[0].flux_unit}: {', '.join(floors)}"
        )
    if problem.resolved:
        pixel = problem.bands[0].pixel_size
        smallest, largest = problem.resolved.sizes[[0, -1]] * (pixel or 1)
        notes.append(
            f"sources may be resolved, from {smallest:.3g} to {largest:.3g} {'arcsec' if pixel else 'pix'}"
        )
    if floor := problem.sources.confusion_flux:
        notes.append(
            f"confusion: uncounted sources go on under min_flux, to {floor:g} {problem.bands[0].flux_unit}"
        )
    return notes
