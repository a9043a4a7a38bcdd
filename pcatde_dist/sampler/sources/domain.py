"""The domain as the kernels see it: where sources may lie, how noisy the map is, and where to propose."""

import math
from typing import NamedTuple

import numpy as np
from scipy.signal import fftconvolve

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.sampler.residual import Residual

FAINTEST_WING = 1e-5  # of the beam's peak
NOISE_LIMITS = (0.03, 300.0)
MARGIN_VISIBILITY, MARGIN_PROPOSALS = -0.5, 15  # its ln, and their number for each square FWHM


class DomainTables(NamedTuple):
    mask: Bools
    border: int
    # [y, x, layer]: sums over all pixels above and to the left, so that a tile's sum takes four reads.
    sums: Floats
    visibility: Floats  # ln of a source's signal to noise over that of one amid the data; two pixels wider
    crowding: Floats  # [y, x, node]: the present lens's; empty where there is none


PROPOSALS, USABLE, WEIGHT = range(3)  # the layers: proposals a sweep; usable pixels; weight over its median


def domain_tables(residual: Residual) -> DomainTables:
    """With no proposals yet."""
    domain, reference = residual.problem.domain, residual.problem.bands[0]
    weight = np.pad(reference.weight * np.nanmedian(reference.error) ** 2, domain.border)
    if residual.compensation:
        weight *= residual.compensation.weight_factor()
        weight /= np.median(weight[weight > 0])
    layers = [np.zeros(weight.shape), np.pad(reference.usable, domain.border), weight]
    sums = np.pad(np.stack(layers, -1).cumsum(0).cumsum(1), ((1, 0), (1, 0), (0, 0)))
    reach = min(np.ceil(reference.beam.reach(FAINTEST_WING)), max(weight.shape))
    offsets = np.arange(-reach, reach + 1)
    squared = reference.beam(offsets, offsets[:, None]) ** 2
    seen = fftconvolve(np.pad(layers[USABLE], 2).astype(float), squared / squared.sum(), "same")
    visibility = (np.log(seen + 1e-9) / 2).astype(np.float32)
    no_lens = np.zeros((0, 0, 0), np.float32)
    return DomainTables(np.array(domain.mask, order="C"), int(domain.border), sums, visibility, no_lens)


def margin_tables(residual: Residual) -> DomainTables:
    """With proposals only where the data barely see a source."""
    tables = domain_tables(residual)
    hidden = tables.visibility[2:-2, 2:-2] < MARGIN_VISIBILITY
    set_proposal_density(tables, hidden * MARGIN_PROPOSALS / residual.problem.bands[0].beam.fwhm ** 2)
    return tables


def set_proposal_density(domain: DomainTables, density: Floats) -> None:
    domain.sums[1:, 1:, PROPOSALS] = (density * domain.mask).cumsum(0).cumsum(1)


@inline
def in_domain(domain: DomainTables, x: float, y: float) -> bool:
    row, column = math.floor(y + 0.5) + domain.border, math.floor(x + 0.5) + domain.border
    rows, columns = domain.mask.shape
    return 0 <= row < rows and 0 <= column < columns and bool(domain.mask[row, column])


@inline
def layer_sum(domain: DomainTables, layer: int, left: int, top: int, right: int, bottom: int) -> float:
    """Over the columns from `left` up to `right` of the domain's grid, and likewise the rows."""
    sums = domain.sums
    return float(
        sums[bottom, right, layer]
        - sums[top, right, layer]
        - sums[bottom, left, layer]
        + sums[top, left, layer]
    )


@inline
def relative_noise(domain: DomainTables, left: int, top: int, right: int, bottom: int) -> float:
    """The noise there over the map's median."""
    weight = layer_sum(domain, WEIGHT, left, top, right, bottom)
    usable = layer_sum(domain, USABLE, left, top, right, bottom)
    if usable < 0.5 or weight <= 0:
        return 1.0
    return min(max(math.sqrt(usable / weight), NOISE_LIMITS[0]), NOISE_LIMITS[1])


@inline
def crowding(domain: DomainTables, x: float, y: float, node: float) -> float:
    """`Lens.crowding_at`, and 1 off the grid."""
    row, column = y + 0.5 + domain.border, x + 0.5 + domain.border
    rows, columns, nodes = domain.crowding.shape
    if not (0 <= row < rows and 0 <= column < columns):
        return 1.0
    node = min(node, nodes - 1.0) if node > 0 else 0.0
    low = min(int(node), nodes - 2)
    below, above = (
        domain.crowding[int(row), int(column), low],
        domain.crowding[int(row), int(column), low + 1],
    )
    return float(below + (node - low) * (above - below))


@inline
def log_visibility(domain: DomainTables, x: float, y: float) -> float:
    """A quadratic spline through the map of it, and zero off the map."""
    x, y = x + domain.border + 2, y + domain.border + 2
    rows, columns = domain.visibility.shape
    if not (1 <= x <= columns - 2 and 1 <= y <= rows - 2):
        return 0.0
    row, column, value = int(y + 0.5), int(x + 0.5), 0.0
    along_y, along_x = _spline_weights(y - row), _spline_weights(x - column)
    for i in range(3):
        for j in range(3):
            value += along_y[i] * along_x[j] * domain.visibility[row + i - 1, column + j - 1]
    return value


@inline
def _spline_weights(offset: float) -> tuple[float, float, float]:
    return 0.5 * (0.5 - offset) ** 2, 0.75 - offset**2, 0.5 * (0.5 + offset) ** 2
