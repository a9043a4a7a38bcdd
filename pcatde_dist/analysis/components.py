"""Posterior maps of each part of the model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from astropy import units as u
from astropy.io import fits

from pcatde_dist.analysis.draws import require_draws
from pcatde_dist.analysis.field_draws import ADJUSTED_BY, FieldDraws
from pcatde_dist.analysis.provenance import beam_axes
from pcatde_dist.arrays import Floats
from pcatde_dist.config.wcs_header import unpack_tables
from pcatde_dist.maps.on_sky import wcs_of
from pcatde_dist.model.band import Band
from pcatde_dist.model.fourier import View
from pcatde_dist.model.optics_terms import OpticsTerms
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.render import render_templates
from pcatde_dist.render.catalogs import Renderer
from pcatde_dist.render.gridding import fast_basis
from pcatde_dist.store.reader import Store

if TYPE_CHECKING:
    from astropy.wcs import WCS

PARTS = ("sources", "diffuse", "templates")
FIELD_PARTS = ("faint", "noise")  # the galaxies under the floor and the correlated noise
LINEAR_TERMS = ("background", "template_amplitude", "fourier_coefficient", "fourier_color", "optics_term")
MOST_HELD = 1e8  # pixels kept for the medians


@dataclass(frozen=True, eq=False)
class PosteriorMap:
    """One component in one band: arrays of its `mean`, `median` and `sd`, on the band's pixels."""

    mean: Floats
    median: Floats
    sd: Floats
    band: Band = field(repr=False)

    @property
    def unit(self) -> u.UnitBase:
        return u.Unit(self.band.level_unit)

    @property
    def wcs(self) -> "WCS | None":
        """None if the band has no coordinates."""
        return None if self.band.wcs is None else wcs_of(self.band)


Maps = dict[str, dict[str, PosteriorMap]]  # by band, then by component


def parts_of(problem: Problem) -> tuple[str, ...]:
    return (
        PARTS
        + FIELD_PARTS * bool(problem.fields)
        + ("resolved",) * bool(problem.resolved)
        + ("deficit",) * bool(problem.lens)
    )


def model_draws(store: Store, limit: int) -> Iterator[list[Floats]]:
    """For at most `limit` evenly spaced draws, one (part, y, x) array a band, in the order of `parts_of`.

    Its `sources` are the points alone.
    """
    require_draws(store)
    problem, picked = store.problem, store.catalog_draws(limit)
    frame, fourier = problem.bands[0].image.shape, problem.fourier
    bases = [fast_basis(View(band, frame, fourier.order)) for band in problem.bands] if fourier else []
    render_sources, optics = Renderer(problem), OpticsTerms(problem)
    draw_fields = FieldDraws(store) if store.settled else None
    stored = [name for name in (*LINEAR_TERMS, *ADJUSTED_BY) if name in store.variables]
    for chain in range(store.chains):
        terms = {name: store.array(f"posterior/{name}").oindex[chain, picked] for name in stored}
        for d, draw in enumerate(store.catalogs(chain, limit)):
            diffuse = [
                np.full(b.image.shape, v) for b, v in zip(problem.bands, terms["background"][d], strict=True)
            ]
            if fourier:
                colors = terms["fourier_color"][d] if "fourier_color" in terms else fourier.colors
                for image, basis, color in zip(diffuse, bases, colors, strict=True):
                    image += color * basis.render(terms["fourier_coefficient"][d])
            templates = render_templates(
                problem, terms["template_amplitude"][d] if problem.templates else np.zeros(0)
            )
            sources = render_sources(draw.catalog.take(~draw.catalog.is_resolved))
            for b in optics.bands:
                sources[b] += optics.render(b, terms["optics_term"][d])
            parts = [np.array(each) for each in zip(sources, diffuse, templates, strict=True)]
            if draw_fields:
                reshaping, deficit = draw_fields.render_adjustable({name: v[d] for name, v in terms.items()})
                for each, change in zip(parts, reshaping, strict=True):
                    each[PARTS.index("templates")] += change
                rest = [
                    a + b for a, b in zip(draw_fields.render_resolved(draw.catalog), deficit, strict=True)
                ]
                residuals = [
                    band.image - parts[b].sum(0) - sum(rest[b]) for b, band in enumerate(problem.bands)
                ]
                for b, (cloud, *others) in enumerate(draw_fields(residuals)):
                    parts[b][PARTS.index("diffuse")] += cloud
                    parts[b] = np.array([*parts[b], *others, *rest[b]])
            yield parts


def component_maps(store: Store, limit: int) -> Maps:
    """The parts, `model` and `residual`. `sources` holds the `resolved` ones, and `diffuse` the background.

    Draws are rendered one at a time. On large maps the medians use as many of them as fit in memory.
    """
    bands, names = store.problem.bands, (*parts_of(store.problem), "model")
    draws = len(store.catalog_draws(limit)) * store.chains
    held = min(draws, max(5, int(MOST_HELD / (len(names) * sum(band.image.size for band in bands)))))
    slots = {int(d): slot for slot, d in enumerate(np.linspace(0, draws - 1, held))}
    stacks = [np.empty((len(names), *band.image.shape, held), np.float32) for band in bands]
    means, squares = ([np.zeros((len(names), *band.image.shape)) for band in bands] for _ in range(2))
    for d, rendered in enumerate(model_draws(store, limit)):
        for parts, stack, mean, square in zip(rendered, stacks, means, squares, strict=True):
            images = np.concatenate([parts, parts.sum(0, keepdims=True)])
            if "resolved" in names:
                images[names.index("sources")] += images[names.index("resolved")]
            step = images - mean
            mean += step / (d + 1)
            square += step * (images - mean)
            if d in slots:
                stack[..., slots[d]] = images
    maps: Maps = {}
    for band, stack, mean, square in zip(bands, stacks, means, squares, strict=True):
        stack.sort()
        median = (stack[..., (held - 1) // 2] + stack[..., held // 2]) / 2
        summaries = map(PosteriorMap, mean, median, np.sqrt(square / max(draws - 1, 1)), [band] * len(names))
        of_band = maps[band.name] = dict(zip(names, summaries, strict=True))
        model = of_band["model"]
        spread = np.where(band.usable, model.sd, np.nan)
        of_band["residual"] = PosteriorMap(band.image - model.mean, band.image - model.median, spread, band)
    return maps


def maps_as_fits(problem: Problem, maps: Maps) -> list[fits.ImageHDU]:
    """One extension a map, named like PSW_DIFFUSE_MEAN or PSW_DATA, with its band's WCS, unit and beam."""
    hdus, tables = [], []
    for b, band in enumerate(problem.bands):
        header = fits.Header.fromstring(band.wcs or "")
        for table in (unpack_tables(header) or [])[1:]:  # each band's two axes get versions of their own
            axis, table.ver = table.ver, table.ver + 2 * b
            header[f"{'DP' if table.name == 'WCSDVARR' else 'D2IM'}{axis}.EXTVER"] = table.ver
            tables.append(table)
        header["BUNIT"] = band.level_unit
        if band.wcs:
            major, minor, header["BPA"] = beam_axes(band)
            header["BMAJ"], header["BMIN"] = major / 3600, minor / 3600
        if problem.labels and np.isfinite(wavelength := problem.labels.wavelengths[b]):
            header["WAVELNTH"] = wavelength, "[um]"
        images = {
            f"{component}_{statistic}": getattr(summary, statistic)
            for component, summary in maps[band.name].items()
            for statistic in ("mean", "median", "sd")
        }
        for name, image in (images | {"data": band.image, "error": band.error}).items():
            hdus.append(fits.ImageHDU(image.astype(np.float32), header, name=f"{band.name}_{name}"))
    return hdus + tables
