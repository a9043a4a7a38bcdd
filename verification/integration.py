"""A small posterior integrated directly: catalogues from the prior, weighed by their evidence."""

import numpy as np

from pcatde_dist.model.catalog import Catalog
from verification.problems import prior_sources, with_colors


def fourier_columns(problem, b):
    """The series as the model states it, for Gaussian beams: [pixel, term], and the terms' variances."""
    band, fourier, (height, width) = problem.bands[b], problem.fourier, problem.bands[0].image.shape
    rows, columns = np.nonzero(band.usable)
    x, y = band.to_reference(columns.astype(float), rows.astype(float))
    sigma, orders = band.reference_fwhm / 2.354820045, range(1, fourier.order + 1)
    total = sum(
        np.hypot(nx / (2 * width), ny / (2 * height)) ** fourier.index for nx in orders for ny in orders
    )
    terms, variances = [], []
    for ny, along_y in ((n, wave) for n in orders for wave in (np.sin, np.cos)):
        for nx, along_x in ((n, wave) for n in orders for wave in (np.sin, np.cos)):
            k = np.hypot(nx / (2 * width), ny / (2 * height))
            wave = along_y(ny * np.pi * (y + 0.5) / height) * along_x(nx * np.pi * (x + 0.5) / width)
            terms.append(fourier.colors[b] * np.exp(-2 * (np.pi * k * sigma) ** 2) * wave)
            variances.append(fourier.rms**2 * k**fourier.index / total)
    return np.array(terms).T, variances


def linear_model(problem):
    """The design matrix over all usable pixels, and its terms' prior means and variances."""
    blocks, fourier_variances = [], []
    for b, band in enumerate(problem.bands):
        empty = np.zeros(band.image.shape)
        maps = [empty + (b == other) for other in range(len(problem.bands))]
        maps += [template.images.get(band.name, empty) for template in problem.templates]
        blocks.append(np.array([image[band.usable] for image in maps]).T)
        if problem.fourier:
            columns, fourier_variances = fourier_columns(problem, b)
            blocks[-1] = np.hstack([blocks[-1], columns])
    bands = len(problem.bands)
    means = [0] * bands + [t.prior_mean for t in problem.templates] + [0] * len(fourier_variances)
    variances = [problem.background_sd**2] * bands + [t.prior_sd**2 for t in problem.templates]
    return np.vstack(blocks), np.array(means, float), np.array(variances + fourier_variances)


def catalog_statistics(counts, x, y, flux):
    """For catalogues laid end to end, sums that a wrong move would shift: {name: one value a catalogue}."""
    owner = np.repeat(np.arange(len(counts)), counts)
    log_flux = np.log(flux)
    per_source = {"log_flux": log_flux[:, 0], "x": x, "y_squared": y * y}
    for b in range(1, flux.shape[1]):
        per_source |= {
            f"color_{b}": (color := log_flux[:, b] - log_flux[:, 0]),
            f"color_{b}_squared": color**2,
        }
    sums = {name: np.bincount(owner, values, len(counts)) for name, values in per_source.items()}
    sums |= {name: np.zeros(len(counts)) for name in ("close_pairs", "pair_contrast", "pair_color")}
    for lag in range(1, counts.max()):
        a = np.flatnonzero(owner[lag:] == owner[:-lag])
        weight = np.exp(-((x[a] - x[a + lag]) ** 2 + (y[a] - y[a + lag]) ** 2) / 4) / counts[owner[a]]
        contrast = log_flux[a] - log_flux[a + lag]
        sums["close_pairs"] += np.bincount(owner[a], weight, len(counts))
        sums["pair_contrast"] += np.bincount(
            owner[a], weight * (np.tanh(np.abs(contrast[:, 0])) - 0.4), len(counts)
        )
        sums["pair_color"] += np.bincount(owner[a], weight * (np.ptp(contrast, axis=1) - 0.5), len(counts))
    for name in ("pair_contrast", "pair_color"):
        sums[name] /= sums["close_pairs"] + 0.03
    return sums | {"n_sources": counts, "none": counts == 0, "one": counts == 1}


def known_statistics(x, y, flux):
    """For arrays of (catalogue, known source, ...)."""
    found = {}
    for k in range(x.shape[1]):
        log_flux = np.log(flux[:, k])
        each = {
            "x": x[:, k],
            "y_squared": y[:, k] ** 2,
            "log_flux": log_flux[:, 0],
            "squared": log_flux[:, 0] ** 2,
        }
        each |= {f"color_{b}": log_flux[:, b] - log_flux[:, 0] for b in range(1, flux.shape[2])}
        found |= {f"known_{k}_{name}": values for name, values in each.items()}
    return found


def with_known_sources(problem, counts, blind, rng):
    """The catalogues with the known sources added, and those alone. Each needs a flux prior of its own."""
    known, prior, shape = problem.known, problem.sources, (len(counts), len(problem.known.names))
    x, y = (rng.normal(listed, known.position_sd, shape).ravel() for listed in (known.x, known.y))
    flux = np.exp(rng.logistic(known.log_flux_mean, known.log_flux_sd * np.sqrt(3) / np.pi, shape)).ravel()
    added = Catalog(x, y, with_colors(flux, prior.color_mean, prior.color_covariance, rng))
    places = (np.cumsum(counts) - counts).repeat(shape[1])
    sources = Catalog(
        *(np.insert(old, places, new, 0) for old, new in zip(blind[:3], added[:3], strict=True))
    )
    return counts + shape[1], sources, Catalog(*(each.reshape(*shape, *each.shape[1:]) for each in added[:3]))


def integrate(problem, samples, rng):
    """{name: (posterior mean, its error)}."""
    counts = rng.geometric(1 - np.exp(-problem.sources.penalty), samples) - 1
    sources = prior_sources(problem, counts.sum(), rng)
    if problem.known:
        counts, sources, known = with_known_sources(problem, counts, sources, rng)
    starts = (np.cumsum(counts) - counts)[counts > 0]
    residuals = []
    for b, band in enumerate(problem.bands):
        (rows, columns), (x, y) = np.nonzero(band.usable), band.from_reference(sources.x, sources.y)
        model = np.zeros((samples, len(rows)))
        model[counts > 0] = np.add.reduceat(
            sources.flux[:, b, None] * band.beam(columns - x[:, None], rows - y[:, None]), starts
        )
        residuals.append(band.image[band.usable] - model)
    design, means, variances = linear_model(problem)
    noise = np.concatenate([band.error[band.usable] for band in problem.bands])
    residual = np.hstack(residuals) - design @ means
    inverse = np.linalg.inv(np.diag(noise**2) + design * variances @ design.T)
    weighted = residual @ inverse
    log_weight = -0.5 * (weighted * residual).sum(1)
    weight = np.exp(log_weight - log_weight.max())
    if problem.known:
        weight *= problem.domain.contains(known.x, known.y).all(1)
    weight /= weight.sum()

    linear = means + weighted @ design * variances
    scatter = variances - variances**2 * (design * (inverse @ design)).sum(0)
    values = catalog_statistics(counts, *sources[:3])
    if problem.known:  # there are then never so few
        values = {name: values[name] for name in values if name not in ("none", "one")} | known_statistics(
            *known[:3]
        )
    for n in range(min(len(means), 8)):
        values |= {f"linear_{n}": linear[:, n], f"linear_{n}_squared": linear[:, n] ** 2 + scatter[n]}
    return {name: (weight @ v, np.linalg.norm(weight * (v - weight @ v))) for name, v in values.items()}
