"""The checks of real_maps.py on correlated noise, faint galaxies and clouds, which docs/fields.md quotes."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.nddata import Cutout2D
from astropy.wcs import WCS, FITSFixedWarning

from pcatde_dist.analysis.sky import on_map
from pcatde_dist.model.render import render_points
from pcatde_dist.render.fields.conditional import Conditional
from pcatde_dist.render.fields.maps import FieldMaps

RADIO, BOLOCAM, HIGAL = "GRB120422A_AMI.fits.gz", "gc_bolocam_gps.fits", "higal_G351_PSW.fits.gz"
PYSE_FLUX = 0.74  # mJy
GLENN = {2: 7.05, 5: 6.25, 10: 5.919, 20: 5.139, 45: 4.038, 100: 2.596}  # mJy: log10 dN/dS, a Jy and deg2
INJECTED_SIGMAS, INJECTED_A_SIDE, INJECTIONS = 10, 6, 6
SHORT = {
    "run": {"chains": 2, "target_ess": 100, "target_rhat": 1.05}
}  # enough to count rows and to measure them


def cutout(path: Path, center: tuple[float, float], side: int, sign: int = 1) -> fits.PrimaryHDU:
    image, header = fits.getdata(path, header=True)
    with warnings.catch_warnings(action="ignore", category=FITSFixedWarning):
        part = Cutout2D(image.squeeze(), center, side, WCS(header).celestial)
    cards = part.wcs.to_header()
    cards.update({key: header[key] for key in ("BUNIT", "BMAJ", "BMIN", "BPA") if key in header})
    return fits.PrimaryHDU(sign * part.data, cards)


def rows_over(run, prevalence: float):
    table = run.condense()
    return table[table["prevalence"] > prevalence]


def radio(data: Path, fit: Callable) -> bool:
    upright, negated = (
        rows_over(
            fit({"bands": [{"name": "r", "image": cutout(data / "maps" / RADIO, (256, 256), 200, sign)}]}),
            0.9,
        )
        for sign in (1, -1)
    )
    print(upright["x", "y", "flux_r", "flux_r_err"], f"\nnegated: {len(negated)} sure rows")
    return len(upright) == 1 and abs(upright["flux_r"][0] - PYSE_FLUX) < 0.2 and not len(negated)


def bolocam_negated(data: Path, fit: Callable) -> bool:
    rows = rows_over(fit({"bands": [{"image": cutout(data / "maps" / BOLOCAM, (425, 140), 150, -1)}]}), 0.5)
    print(f"{len(rows)} rows over 0.5")
    return len(rows) <= 4


def counts(config: Callable, data: Path, fit: Callable) -> bool:
    run = fit(config(data))
    band, floor = run.problem.bands[0], run.problem.sources.min_flux
    degrees = band.usable.sum() * WCS(fits.Header.fromstring(band.wcs)).proj_plane_pixel_area().to_value(
        "deg2"
    )
    flux = np.geomspace(min(GLENN), max(GLENN), 2000)
    density = 10 ** np.interp(np.log(flux), np.log(list(GLENN)), list(GLENN.values())) / 1e3
    draws, ratios = run.draws(), []
    for limit in (floor, 5, 10, 20):
        found = np.mean([np.sum(on_map(band, each.x, each.y) & (each.flux[:, 0] > limit)) for each in draws])
        published = degrees * np.trapezoid(density * (flux > limit), flux)
        ratios.append(found / published)
        print(f"above {limit:.3g} mJy: {found:.0f}, where Glenn et al. have {published:.0f}")
    return abs(ratios[0] - 1) < 0.4


def cloud(center: tuple[float, float], data: Path, fit: Callable) -> bool:
    """Does the catalogue depend on how fine the cloud may be, and do injected sources come back?"""
    config = {"bands": [{"name": "PSW", "image": cutout(data / "maps" / HIGAL, center, 100)}]}
    run = fit(config)
    sure, finer = (
        len(rows_over(each, 0.9)) for each in (run, fit(config | {"fourier": {"fineness": 1.5}} | SHORT))
    )
    print(f"{sure} sure rows, and {finer} with the cloud half as fine again")
    true, found, low, high = np.hstack([_injected(run, fit, seed) for seed in range(INJECTIONS)])
    ratio, covered = np.nanmedian(found / true), np.mean((low < true) & (true < high))
    print(
        f"{np.isfinite(found).sum()} of {len(true)} injected have a row, and {covered:.0%} are covered. "
        f"They read {ratio:.3f} of their flux, which is {np.nanmedian(2 * true / (high - low)):.1f} errors"
    )
    return abs(finer / sure - 1) < 0.25 and abs(ratio - 1) < 0.1 and 0.55 <= covered <= 0.8


def _injected(run, fit: Callable, seed: int):
    """The true flux of each source, and its row's flux and 68% interval, which are NaN if it has none."""
    band, rng = run.problem.bands[0], np.random.default_rng(seed)
    places = np.indices((INJECTED_A_SIDE,) * 2).reshape(2, -1)
    x, y = (places + rng.uniform(0.25, 0.75, places.shape)) * len(band.image) / INJECTED_A_SIDE
    each = [render_points(band, *place, np.ones(1)) for place in np.transpose([[x], [y]], (2, 0, 1))]
    flux = INJECTED_SIGMAS * local_errors(run, np.array(each))
    image = fits.PrimaryHDU(band.image + render_points(band, x, y, flux), fits.Header.fromstring(band.wcs))
    rows = rows_over(fit({"bands": [{"name": "PSW", "image": image, "unit": "mJy/beam"}]} | SHORT), 0.5)
    is_near = np.hypot(rows["x"] - x[:, None], rows["y"] - y[:, None]) < band.beam.fwhm / 2
    brightest = np.where(is_near, rows["flux_PSW"], 0).argmax(1)
    read = [np.asarray(rows["flux_PSW" + end])[brightest] for end in ("", "_lo", "_hi")]
    return np.vstack([flux, np.where(is_near.any(1), read, np.nan)])


def local_errors(run, each):
    """Of the fluxes of far-apart sources that have those maps, amid the settled noise and fields."""
    conditional = Conditional(FieldMaps(run.fields))
    gradient = conditional.gradient([conditional.weights[0] * each.sum(0)], 0.0)
    (weighted,) = conditional.weighted(
        [each.sum(0)], conditional.solve(gradient, 1e-3 * float(gradient.std()))
    )
    return np.tensordot(each, weighted) ** -0.5
