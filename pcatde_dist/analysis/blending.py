"""What crowding does to a catalogue: the blending predictor (section 5.1) and rho (Appendix B)."""

import numpy as np
from scipy.special import expit

from pcatde_dist.analysis.matching import close_pairs
from pcatde_dist.arrays import Floats
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.catalog import Catalog

PAPER_PENALTY = 1.5 * 3 / 2  # equation 7, for rho = 1.5 and one band


def fit_as_one(
    band: Band, bright: Floats, faint: Floats, separation: Floats
) -> tuple[Floats, Floats, Floats]:
    """The one source that best fits each pair, for a round Gaussian beam of the band's width.

    Gives its flux, its place as a share of the way to the fainter source, and the log likelihood lost.
    """
    reach = (separation * FWHM_PER_SIGMA / band.beam.fwhm) ** 2 / 4  # two beams overlap by exp(-reach)
    place = faint / (bright + faint)
    for _ in range(100):  # the overlap peaks where the place is the mean that it weights
        near, far = bright * np.exp(-reach * place**2), faint * np.exp(-reach * (1 - place) ** 2)
        place = far / (near + far)
    flux = near + far
    unexplained = bright**2 + faint**2 + 2 * bright * faint * np.exp(-reach) - flux**2
    return flux, place, unexplained / (2 * band.flux_noise**2)


def predict_blending(
    band: Band, truth: Catalog, rng: np.random.Generator, penalty: float = PAPER_PENALTY
) -> Catalog:
    """One random catalogue as a fit to the reference `band` would find it, with some pairs merged.

    Each source, brightest first, meets its brightest neighbour within one FWHM. They stay apart with the
    probability of equation 8, where `penalty` is the log prior cost of one more source.
    """
    x, y, flux = (np.array(values, float) for values in truth.take(np.argsort(-truth.flux[:, 0]))[:3])
    first, second, separation = close_pairs(Catalog(x, y, flux), Catalog(x, y, flux), band.beam.fwhm)
    pairs = np.lexsort((second, first))
    pairs = pairs[first[pairs] < second[pairs]]
    first, second = first[pairs], second[pairs]
    merged, place, lost = fit_as_one(band, flux[first, 0], flux[second, 0], separation[pairs])
    blends = rng.random(len(pairs)) >= expit(lost - penalty)
    kept, met = np.ones(len(x), bool), np.zeros(len(x), bool)
    for pair, (i, j) in enumerate(zip(first, second, strict=True)):
        if met[i] or not (kept[i] and kept[j]):
            continue
        met[i] = True
        if blends[pair]:
            kept[j] = False
            x[i], y[i] = x[i] + place[pair] * (x[j] - x[i]), y[i] + place[pair] * (y[j] - y[i])
            flux[i] = (flux[i] + flux[j]) * merged[pair] / (flux[i, 0] + flux[j, 0])
    return Catalog(x[kept], y[kept], flux[kept])


def parsimony_scale(pixels: int, sources: Floats | float, bands: int = 1, fourier_order: int = 0) -> Floats:
    """Rho: the log likelihood that one more source gains by chance, over its gain in an empty map.

    This is equation B3 for a good fit. `pixels` counts all bands. Infinite once parameters outnumber pixels.
    """
    freedom = pixels - 2 - (2 + bands) * np.asarray(sources, float) - 4 * fourier_order**2
    with np.errstate(divide="ignore"):
        return np.asarray((pixels - 2) / freedom.clip(0))
