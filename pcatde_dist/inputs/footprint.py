"""What the domain covers: which pixels of other bands, and about how many sources."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import distance_transform_edt, uniform_filter

from pcatde_dist.errors import InputError
from pcatde_dist.model.band import Band
from pcatde_dist.model.problem import Domain, Problem

SOURCES_A_BEAM = 0.5  # for each square FWHM, above one flux error


def mask_outside(band: Band, domain: Domain, reference: Band) -> Band:
    """Masks the pixels that lie more than the band's FWHM outside the domain."""
    rows, columns = np.nonzero(band.usable)
    x, y = band.to_reference(columns.astype(float), rows.astype(float))
    if not Domain(reference.usable, 0).contains(x, y).any():
        raise InputError(f"the usable pixels of {band.name} do not overlap those of {reference.name}")
    outside = ~domain.contains(x, y)
    if not outside.any():
        return band
    reach = band.reference_fwhm
    pad = int(reach) + 2
    nearest = distance_transform_edt(~np.pad(domain.mask, pad), return_distances=False, return_indices=True)
    at = np.array([y[outside], x[outside]]) + domain.border + pad
    cell = np.clip(np.rint(at).astype(int), 0, np.array(nearest.shape[1:])[:, None] - 1)
    # To the edge of the nearest pixel of the domain, since a source may lie anywhere in it.
    distance = np.hypot(*np.maximum(np.abs(at - nearest[:, cell[0], cell[1]]) - 0.5, 0))
    far = rows[outside][distance > reach], columns[outside][distance > reach]
    image, error = band.image.copy(), band.error.copy()
    image[far] = error[far] = np.nan
    return replace(band, image=image, error=error)


def expected_sources(problem: Problem) -> float:
    """A rough count, from the flux and the variance that the reference map leaves room for."""
    band, prior = problem.bands[0], problem.sources
    if problem.fields:  # they take all that is not a fairly clear source
        over_noise = prior.knots[0] / problem.flux_noise[0]
        beams = problem.domain.area / band.beam.fwhm**2
        return float(SOURCES_A_BEAM * beams * over_noise ** (1 - max(prior.slope, 2)))
    values, beam = band.image[band.usable], band.beam
    if problem.fourier:  # the diffuse field takes the large scales
        side = int(max(2 * min(band.image.shape) / problem.fourier.order, 5 * beam.fwhm)) | 1
        sums, counts = (
            uniform_filter(image, side) for image in (np.nan_to_num(band.image), 1.0 * band.usable)
        )
        values = values - sums[band.usable] / counts[band.usable]
    low, middle, high = np.percentile(values, [16, 50, 84])
    noise = float(np.nanmedian(band.error))
    # Sources fainter than the noise hide in it, up to about its own sampling error.
    variance = max(((high - low) / 2) ** 2 - noise**2, noise**2 / np.sqrt(values.size))
    floor, slope = prior.knots[0], max(prior.slope, 1.5)
    flux = np.geomspace(floor, max(3 * max(middle - low, noise) / beam.peak, 2 * floor), 200)
    share = (slope - 1) * (flux / floor) ** (1 - slope)
    mean_square = np.trapezoid(share * flux**2, np.log(flux))
    count = problem.domain.area * variance / (mean_square * beam.peak * beam.integral / 2)
    if prior.penalty > 0:  # only sources that the data ask for outweigh a penalty
        count = min(count, problem.domain.area * beam.peak / beam.integral / min(prior.penalty, 1))
    return float(count)
