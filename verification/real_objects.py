"""The checks of real_maps.py on resolved objects, which docs/resolved.md quotes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.io import fits

from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.ellipses import from_axes
from pcatde_dist.model.render import render_band
from verification.real_fields import HIGAL, SHORT, cutout, local_errors, rows_over

NGC_5584, NGC_5584_FLUX = "215.599 -0.3877", 6340  # mJy: DustPedia's total (Clark et al. 2018)
M74, M74_ARCMIN = "24.174 15.7836", 5.25  # half of its optical diameter
CORE_SIGMAS, CORES_A_SIDE, CORE_FWHMS = 20, 4, (1, 3)
SHOWN = ("rank", "x", "y", "prevalence", "resolved", "major", "minor", "parent", "flags")


def _rows_near(run, place: str, arcmin: float):
    rows = run.condense()
    rows = rows[SkyCoord(rows["ra"], rows["dec"]).separation(SkyCoord(place, unit="deg")).arcmin < arcmin]
    name = f"flux_{run.problem.band_names[0]}"
    rows[rows["prevalence"] > 0.9][(*SHOWN, name, f"{name}_err")].pprint_all()
    return rows


def ngc5584(data: Path, fit: Callable) -> bool:
    region = {"center": NGC_5584, "size": "12 arcmin"}
    rows = _rows_near(
        fit({"bands": [{"image": data / "maps/NGC5584_SPIRE_250.fits.gz"}], "region": region}), NGC_5584, 1.2
    )
    rows = rows[(rows["prevalence"] > 0.5) & (rows["parent"] == 0)]
    return len(rows) == 1 and abs(rows["flux_PSW"][0] / NGC_5584_FLUX - 1) < 0.1


def m74(data: Path, fit: Callable) -> bool:
    config = {"bands": [{"image": data / "maps/m74.fits"}], "region": {"center": M74, "size": "20 arcmin"}}
    rows = _rows_near(fit(config), M74, M74_ARCMIN)
    galaxy, others = rows[0], rows[1:]
    return bool(
        galaxy["major"] > 120 and (others["parent"][others["prevalence"] > 0.9] == galaxy["rank"]).all()
    )


def cores(center: tuple[float, float], data: Path, fit: Callable, injections: int = 2) -> bool:
    run = fit({"bands": [{"name": "PSW", "image": cutout(data / "maps" / HIGAL, center, 100)}]} | SHORT)
    size, ratio, size_ratio = np.hstack([_injected_cores(run, fit, seed) for seed in range(injections)])
    print(np.array([size, ratio, size_ratio])[:, size.argsort()].T.round(2))
    found, near = np.isfinite(ratio), np.abs(ratio - 1) < 0.2
    print(f"{found.sum()} of {len(ratio)} have a sure row, and {near.sum()} are within 20% in flux")
    print(f"median flux {np.nanmedian(ratio):.2f} and size {np.nanmedian(size_ratio):.2f} of the true ones")
    return near.mean() >= 0.8


def _injected_cores(run, fit: Callable, seed: int):
    """Each one's size in FWHM, and its sure row's flux and size over the true ones; NaN with no row."""
    band, rng, count = run.problem.bands[0], np.random.default_rng(seed), CORES_A_SIDE**2
    places = np.indices((CORES_A_SIDE,) * 2).reshape(2, -1)
    x, y = (places + rng.uniform(0.35, 0.65, places.shape)) * len(band.image) / CORES_A_SIDE
    size, stretch = (
        band.beam.fwhm * rng.permutation(np.linspace(*CORE_FWHMS, count)),
        rng.uniform(1, 1.3, count),
    )
    added = Catalog(
        x, y, np.ones((count, 1)), from_axes(size * stretch, size / stretch, rng.uniform(0, np.pi, count))
    )
    each = np.array([render_band(band, added.take([n]), np.ones(1)) for n in range(count)])
    flux = CORE_SIGMAS * np.concatenate([local_errors(run, one[None]) for one in each])
    image = fits.PrimaryHDU(band.image + np.tensordot(flux, each, 1), fits.Header.fromstring(band.wcs))
    rows = rows_over(fit({"bands": [{"name": "PSW", "image": image, "unit": "mJy/beam"}]}), 0.9)
    is_near = (
        np.hypot(rows["x"] - x[:, None], rows["y"] - y[:, None]) < np.hypot(band.beam.fwhm, size)[:, None] / 2
    )
    partners = rows[np.where(is_near, rows["flux_PSW"], 0).argmax(1)]
    ratios = (
        partners["flux_PSW"] / flux,
        np.sqrt(partners["major"] * partners["minor"]) / band.pixel_size / size,
    )
    return np.vstack([size / band.beam.fwhm, np.where(is_near.any(1), ratios, np.nan)])
