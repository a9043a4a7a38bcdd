"""The shapes of the fields' power spectra, on the lattice's modes."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.beam import FWHM_PER_SIGMA, GaussianBeam
from pcatde_dist.model.fields.views import LatticeView

# Each has a power of 1 at its peak. `smooth` has the beam's spectrum, as an interferometer's noise or a
# matched filter's does, and `beam` has its square, as the sky does.
NOISE_SHAPES = ("smooth", "pixel", "beam", "drift", "short stripes", "stripes", "short cross", "cross")
BEAM, FIRST_STRIPE = NOISE_SHAPES.index("beam"), NOISE_SHAPES.index("short stripes")
# White noise through a Gaussian with that share of the beam's covariance.
SMOOTHINGS = {NOISE_SHAPES.index("smooth"): 1 / 2, NOISE_SHAPES.index("pixel"): 1 / 6}
DRIFT_FWHMS = 10  # the wavelength under which the drifts' power falls as 1 / k^2
SHORT_STRIPE_FWHMS = 8
BEAM_SCALE = 0.7  # cycles a FWHM: by default the cloud's last node, whose power goes on as a white field


def noise_power(view: LatticeView, shape: int, stripe_angle: Floats) -> Floats:
    beam, k = view.band.beam, view.k
    if shape >= FIRST_STRIPE:
        direction, is_long = divmod(shape - FIRST_STRIPE, 2)
        return stripe_power(view, float(stripe_angle[direction]), bool(is_long))
    if shape == BEAM:
        return np.asarray(np.abs(view.response / view.beam_area) ** 2)
    if shape in SMOOTHINGS:
        return np.asarray(GaussianBeam(2 * SMOOTHINGS[shape] * beam.core).transfer(*k).real)
    return np.asarray(view.resolves / (1 + (DRIFT_FWHMS * beam.fwhm * np.hypot(*k)) ** 2))


def stripe_power(view: LatticeView, angle: float, is_long: bool) -> Floats:
    """Each line of pixels along the scan wanders on its own."""
    length = max(view.band.image.shape) if is_long else SHORT_STRIPE_FWHMS * view.band.beam.fwhm
    along = view.k[0] * np.cos(angle) + view.k[1] * np.sin(angle)
    return np.asarray(view.resolves * np.exp(-0.5 * (2 * length * along) ** 2))


def finest_view(views: list[LatticeView]) -> LatticeView:
    return min(views, key=lambda view: float(np.linalg.det(view.core)))


def cloud_nodes(views: list[LatticeView]) -> Floats:
    """Frequencies in cycles a site, about an octave apart. Between them the cloud is a power law."""
    fwhm = FWHM_PER_SIGMA * np.linalg.det(finest_view(views).core) ** 0.25
    last = BEAM_SCALE * views[0].lattice.fineness / fwhm
    first = min(1 / max(views[0].lattice.shape), last / 2)
    return np.geomspace(first, last, round(np.log2(last / first)) + 1)


def node_weight(views: list[LatticeView], values: Floats) -> Floats:
    """Interpolates values at the nodes, in ln k."""
    nodes = cloud_nodes(views)
    k = np.hypot(*views[0].lattice.frequencies())
    return np.asarray(np.interp(np.log(np.maximum(k, nodes[0])), np.log(nodes), values))


def cloud_at_beam_scale(views: list[LatticeView], power: Floats) -> float:
    nodes = np.log(cloud_nodes(views))
    return float(np.exp(np.interp(nodes[-1] - np.log(views[0].lattice.fineness), nodes, np.log(power))))


def cloud_power(views: list[LatticeView], power: Floats) -> Floats:
    """Less its white part, so it ends at the last node. The backgrounds hold its mean."""
    k = np.hypot(*views[0].lattice.frequencies())
    return np.asarray(
        (k > 0) * np.exp(node_weight(views, np.log(power))) * (1 - (k / cloud_nodes(views)[-1]) ** 2).clip(0)
    )


def tint_colors(views: list[LatticeView]) -> Floats:
    """How a change of temperature changes each band's level. A wider beam stands for a longer wavelength."""
    steps = np.log([view.band.reference_fwhm / views[0].band.reference_fwhm for view in views])
    if np.ptp(steps) < 0.05:
        steps = np.arange(len(views), dtype=float)
    return np.asarray(steps / (np.abs(steps).max() or 1))
