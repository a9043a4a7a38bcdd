"""From [lens], or a cluster's template, to what the lens does to the published counts."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.config.lens import USUAL_REDSHIFT, LensSettings
from pcatde_dist.config.settings import Settings
from pcatde_dist.errors import InputError
from pcatde_dist.maps import galaxy_counts, lenses
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.model.lens import OCTAVE, Lens
from pcatde_dist.model.problem import Problem

# In arcsec. The prior is flat in the root of the radius, as in the velocity dispersion. The first few are
# zero, or the prior would add a lens to every field in which the data cannot rule out a weak one.
INFERRED_RADII = 70 * (np.arange(-3, 11).clip(0) / 10) ** 2
NODES = 6  # octaves of brightness, past which the published counts say little
SAMPLES_A_SIDE = 4  # of a pixel
RINGS_A_PIXEL, EVEN_RINGS = 2, 30  # pixels from the centre, past which the rings widen
GAINS = np.log(lenses.MOST_MAGNIFICATION) * np.linspace(-1, 1, 61)  # ln magnification
COLORS_SHOW = 3.0  # floors. Colours scatter by a third of a flux, and the floor is about a flux's error
# In ln(1 + z). The fit's colours under the floor are this much redder than those at 250 um's floor, in
# Bethermin's model: fainter galaxies lie further off, and a red one passes the floor in another band.
FITTED_REDDER = 0.11
NO_LENS = 'lens.einstein_radius = "0 arcsec"'


def build_lens(
    settings: Settings, loaded: list[LoadedBand], problem: Problem, notes: list[str]
) -> Lens | None:
    given, grid = settings.lens, loaded[0].grid
    if given and given.is_off:
        return None
    if not (given or any(section.is_cluster for section in settings.templates)):
        if any(section.maps for section in settings.templates) and not settings.model.ideal:
            notes.append(
                "warning: there is no [lens]. If a template map is a cluster's SZ signal, add one, or its "
                f"amplitudes will be too low. If it is not, {NO_LENS} says so"
            )
        return None
    if obstacle := _obstacle(settings, loaded):
        if given:
            raise InputError(f"lens: {obstacle}")
        notes.append(f"warning: the cluster's lensing is left out, since {obstacle}")
        return None

    given = given or LensSettings()
    if given.deflections:
        deflectors, radii = [lenses.mapped_lens(given, "lens", grid, notes)], np.full(1, np.nan)
        cells: Ints = np.arange(problem.domain.mask.size).reshape(problem.domain.mask.shape)
        notes.append(f"lens: from its deflection maps, at a redshift of {given.redshift:g}")
    else:
        center, radii = _center(settings, grid, problem, notes), INFERRED_RADII
        if given.einstein_radius is not None:
            radii = np.array([lenses.in_arcsec(given, "lens", "einstein_radius", grid)])
        profiles = [given.profile] if given.profile else ["isothermal", "nfw"]
        kinds = [given.model_copy(update={"profile": profile}) for profile in profiles]
        deflectors = [lenses.round_lens(kind, "lens", grid, center, r) for r in radii for kind in kinds]
        cells = _rings(problem, grid, center)
        notes.append(
            f"lens: {' to '.join(profiles)}, at pixel ({center[0]:.1f}, {center[1]:.1f}) and a redshift of "
            f"{given.redshift or USUAL_REDSHIFT:g}; its Einstein radius is "
            + ("inferred" if len(radii) > 1 else f"{radii[0]:g} arcsec")
        )
    return _tabulate(problem, deflectors, radii, cells, _brightness_at_250(given, loaded, problem))


def _tabulate(
    problem: Problem, deflectors: Sequence[lenses.Deflector], radii: Floats, cells: Ints, scale: float
) -> Lens:
    """`scale` is the brightness of a usual galaxy of 1 mJy at 250 um."""
    domain, faintest = problem.domain, float(problem.sources.knots[0])
    rows, columns = np.unravel_index(np.unique(cells, return_index=True)[1], cells.shape)
    steps = (np.indices((SAMPLES_A_SIDE,) * 2).reshape(2, -1, 1) + 0.5) / SAMPLES_A_SIDE - 0.5
    x, y = np.array([columns, rows])[:, None] - domain.border + steps
    crowding, light = map(
        np.array, zip(*(_lensed(each, x, y, faintest / scale) for each in deflectors), strict=True)
    )
    area = np.bincount(cells[domain.mask], minlength=len(rows)) / domain.area
    mean = area @ crowding
    light -= light[..., :1].copy()  # so that with no lens it is exactly zero, and needs no solving
    light = scale * (light - (light @ area)[..., None]) / mean[:, :1, None]
    return Lens(radii, len(deflectors) // len(radii), cells, crowding / mean[:, None], faintest, light)


def _lensed(deflector: lenses.Deflector, x: Floats, y: Floats, floor: float) -> tuple[Floats, Floats]:
    """For each cell: the counts by ln flux at each node, and `Lens.light`. All is at 250 um.

    Behind a magnification mu, the sources are mu times brighter and mu times sparser.
    """
    log_flux, redshifts, counts = galaxy_counts.by_redshift()
    magnifier, nodes = deflector.magnifier(x, y), np.log(floor) + OCTAVE * np.arange(NODES)
    crowding, light = np.zeros((NODES, x.shape[1])), np.zeros((2, x.shape[1]))
    for efficiency, own, redness in zip(
        deflector.efficiency(redshifts), counts, _redness(floor), strict=True
    ):
        gain = np.log(magnifier(efficiency))
        for node, sums in zip(nodes, crowding, strict=True):
            sums += np.mean(np.interp(node - gain, log_flux, own) * np.exp(-gain), 0)
        fainter = np.cumsum(own * np.exp(log_flux) * np.gradient(log_flux))
        light[0] += np.interp(nodes[0] - gain, log_flux, fainter).mean(0)
        light[1] += np.interp(gain, GAINS, redness).mean(0)
    return crowding.T, light


@lru_cache(1)
def _redness(floor: float) -> Floats:
    """(redshift, gain): the light times its redness, beyond what the fit gives sources of each brightness."""
    log_flux, redshifts, counts = galaxy_counts.by_redshift()
    seen = np.exp(log_flux + GAINS[:, None])
    fitted = galaxy_counts.mean_log_redshift(seen.clip(floor)) + FITTED_REDDER * (seen < floor)
    surplus = np.log1p(redshifts)[:, None, None] - fitted
    redness = galaxy_counts.REDSHIFT_CORRELATION * surplus / galaxy_counts.LOG_REDSHIFT_SD
    light = counts * np.exp(log_flux) * np.gradient(log_flux)
    return np.asarray(np.einsum("zs,zgs->zg", light, redness / (1 + (seen / (COLORS_SHOW * floor)) ** 2)))


def _obstacle(settings: Settings, loaded: list[LoadedBand]) -> str | None:
    band = loaded[0].band
    if settings.model.ideal:
        return "the ideal model has none"
    if band.pixel_size is None or band.flux_unit != "mJy":
        return "it needs maps in Jy, with a WCS or a pixel_size"
    if not (any(each.colors for each in loaded) or (settings.lens and settings.lens.galaxy_ratio)):
        return (
            "no band is SPIRE's, so the galaxies' counts are not known; set lens.galaxy_ratio to their "
            "usual flux in the first band over that at 250 um"
        )
    return None


def _brightness_at_250(given: LensSettings, loaded: list[LoadedBand], problem: Problem) -> float:
    usual = np.exp([0, *problem.sources.color_mean])
    ratios = (each.colors.galaxy_ratio / own for each, own in zip(loaded, usual, strict=True) if each.colors)
    return float(problem.sources.brightness(usual) * (given.galaxy_ratio or next(ratios)))


def _center(settings: Settings, grid: Grid, problem: Problem, notes: list[str]) -> tuple[float, float]:
    """The stated one, or that of the first cluster's profile, or the peak of the only template."""
    points = [section.center for section in settings.templates if section.is_cluster and section.center]
    if len(set(points)) > 1:
        notes.append(
            "warning: there is one lens, so the amplitudes of a cluster away from it will be too low"
        )
    if settings.lens and settings.lens.center:
        points = [settings.lens.center]
    if points:
        return grid.locate(points[0], "lens.center")
    if len(settings.templates) != 1:
        raise InputError(f"lens: give its center, or switch it off with {NO_LENS}")
    band = next(band for band in problem.bands if band.name in problem.templates[0].images)
    image = np.abs(problem.templates[0].images[band.name])
    top = (image - 0.8 * image.max()).clip(0)
    y, x = np.tensordot(np.indices(image.shape), top / top.sum())
    x, y = band.to_reference(x, y)
    return float(x), float(y)


def _rings(problem: Problem, grid: Grid, center: tuple[float, float]) -> Ints:
    y, x = np.indices(problem.domain.mask.shape) - problem.domain.border
    offsets = np.tensordot(grid.tangent(center), [x - center[0], y - center[1]], 1) / (grid.pixel_size or 1)
    rings = np.rint(RINGS_A_PIXEL * EVEN_RINGS * np.arcsinh(np.hypot(*offsets) / EVEN_RINGS))
    return np.unique(rings, return_inverse=True)[1].reshape(rings.shape)
