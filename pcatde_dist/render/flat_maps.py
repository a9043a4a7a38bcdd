"""The maps and beam tables of all planes, laid out flat for the kernels. The bands come first."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats
from pcatde_dist.config.limits import MAX_BANDS
from pcatde_dist.kernels.lanes import WIDTH
from pcatde_dist.kernels.records import aligned_zeros
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import Beam
from pcatde_dist.render.beam_tables import Tier, beam_tiers

BLOCK_ROWS = 6  # rows of a patch summed at once; they fit in AVX2's registers
SPREAD = 3.0  # how far apart, in reference FWHM, the sources of one proposal may lie
MAX_TIERS = 10
MAX_BEAMS = 3  # of one plane
MAX_PLANES = 4 * MAX_BANDS + 3  # each band and its three kinds of fine noise, and the fine layers of the sky

LAYOUT = np.dtype(
    [
        ("start", "i8"),  # of pixel (0, 0)
        ("stride", "i8"),
        ("rows", "i8"),
        ("columns", "i8"),
        ("max_window", "i8"),
        ("profile_stride", "i8"),
        ("weight_scale", "f4"),  # on the log likelihood
        ("beams", "i8"),
        ("own_beams", "i8"),  # 1 in a band, whose first beam takes a source's flux there as it is
        ("tiers", "i4", MAX_BEAMS),
        # By beam and then by tier.
        *((name, "f4", MAX_BEAMS * MAX_TIERS) for name in ("max_flux", "width", "phases", "rank")),
        *((name, "i4", MAX_BEAMS * MAX_TIERS) for name in ("x_table", "y_table")),
    ],
    align=True,
)


class Plane(NamedTuple):
    """A map with white noise, which a source changes by the sum of a few beams."""

    band: Band
    beams: tuple[Beam, ...]
    least_error: float
    brightest: float  # peak
    is_band: bool = True

    @classmethod
    def of_band(cls, band: Band) -> "Plane":
        # A source beyond the map's edge can be far brighter than any pixel.
        brightest = 30 * float(np.nanmax(band.image) - np.nanmin(band.image))
        return cls(band, (band.point_response,), float(np.nanmin(band.error)), brightest)


class Mixing(NamedTuple):
    """The amplitude of each beam that is not a band's own, for a unit of a source's flux in each band."""

    weights: Floats  # (y, x, plane, beam, band), in square cells on the domain's grid
    cell: int


NO_MIXING = Mixing(np.zeros((0,) * 5, np.float32), 1)


class FlatMaps(NamedTuple):
    weighted_residual: Floats  # weight times residual; zero in the padding
    half_weight: Floats
    profiles: Floats  # rows of [phase][product][value, step to the next phase], between runs of zeros
    layouts: NDArray[Any]  # LAYOUT, one a plane
    mappings: Floats  # (plane, axis, i, j): from reference pixels


def flatten_planes(planes: Sequence[Plane]) -> FlatMaps:
    layouts, bands = np.zeros(len(planes), LAYOUT), [plane.band for plane in planes]
    layouts["weight_scale"] = 1
    profiles: list[Floats] = []
    pixels = 0
    for plane, band, layout in zip(planes, bands, layouts, strict=True):
        tiers = [beam_tiers(beam, plane.least_error, plane.brightest) for beam in plane.beams]
        widest = max(each[-1].along_x.shape[-1] for each in tiers)
        layout["beams"], layout["own_beams"] = len(tiers), plane.is_band
        layout["max_window"] = widest + np.ceil(
            SPREAD * bands[0].beam.fwhm * band.beam.fwhm / band.reference_fwhm
        )
        padding = layout["max_window"] + WIDTH + BLOCK_ROWS
        layout["rows"], layout["columns"] = band.image.shape
        layout["stride"] = layout["columns"] + padding
        layout["start"] = pixels + padding * (layout["stride"] + 1)
        pixels = layout["start"] + (layout["rows"] + padding) * layout["stride"]
        layout["profile_stride"] = widest + padding
        profiles.append(np.zeros(padding))
        for beam, of_beam in enumerate(tiers):
            _add_tiers(layout, beam, of_beam, profiles)
    degree = max(band.from_reference.coefficients.shape[-1] for band in bands)
    mappings = np.zeros((len(bands), 2, degree, degree))
    weighted_residual, half_weight = (aligned_zeros(pixels, np.float32) for _ in range(2))
    maps = FlatMaps(
        weighted_residual, half_weight, np.concatenate(profiles, dtype=np.float32), layouts, mappings
    )
    for band, mapping, view in zip(bands, mappings, band_views(maps, half_weight), strict=True):
        _, i, j = band.from_reference.coefficients.shape
        mapping[:, :i, :j] = band.from_reference.coefficients
        view[:] = band.weight / 2
    return maps


def band_views(maps: FlatMaps, flat: Floats) -> list[Floats]:
    """Each plane's own pixels of `weighted_residual` or `half_weight`."""
    return [
        flat[start : start + rows * stride].reshape(rows, stride)[:, :columns]
        for start, stride, rows, columns in maps.layouts[["start", "stride", "rows", "columns"]].tolist()
    ]


def band_spans(maps: FlatMaps) -> list[slice]:
    """The stretch of `weighted_residual` that holds each band's rows, in whole vectors."""
    return [
        slice(start, start + -(-rows * stride // WIDTH) * WIDTH)
        for start, stride, rows in maps.layouts[["start", "stride", "rows"]].tolist()
    ]


def _add_tiers(layout: Any, beam: int, tiers: list[Tier], profiles: list[Floats]) -> None:
    stride, layout["tiers"][beam] = layout["profile_stride"], len(tiers)
    for t, tier in enumerate(tiers, beam * MAX_TIERS):
        phases, rank, width = tier.along_x[1:].shape
        layout["max_flux"][t] = min(tier.max_flux, np.finfo(np.float32).max)
        layout["width"][t], layout["phases"][t], layout["rank"][t] = width, phases, rank
        for name, table in (("x_table", tier.along_x), ("y_table", tier.along_y)):
            if name == "y_table" and np.allclose(table, tier.along_x, rtol=0, atol=1e-9):
                layout[name][t] = layout["x_table"][t]  # one table is kinder to the cache
                continue
            rows = np.zeros((phases + 1, rank, 2, stride))
            rows[:, :, 0, :width] = table
            rows[:-1, :, 1, :width] = np.diff(table, axis=0)
            layout[name][t] = sum(part.size for part in profiles)
            profiles.append(rows.ravel())
