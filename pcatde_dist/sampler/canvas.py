"""The maps and beam tables of all bands, laid out flat for the kernels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pcatde_dist.arrays import Floats
from pcatde_dist.maps.band import Band
from pcatde_dist.sampler.beam_tables import Tier, beam_tiers
from pcatde_dist.sampler.lanes import WIDTH

BLOCK_ROWS = 6  # rows of a patch summed at once; they fit in AVX2's registers
SPREAD = 3.0  # how far apart, in reference FWHM, the sources of one proposal may lie
MAX_TIERS = 10

FRAME = np.dtype(
    [
        ("start", "i8"),  # of pixel (0, 0)
        ("stride", "i8"),
        ("rows", "i8"),
        ("columns", "i8"),
        ("max_window", "i8"),
        ("profile_stride", "i8"),
        ("weight_scale", "f4"),  # on the log likelihood
        ("tiers", "i4"),
        *((name, "f4", MAX_TIERS) for name in ("max_flux", "width", "phases", "rank")),
        *((name, "i4", MAX_TIERS) for name in ("x_table", "y_table")),
    ],
    align=True,
)


class Canvas(NamedTuple):
    pull: Floats  # weight times residual; zero in the padding
    half_weight: Floats
    profiles: Floats  # rows of [phase][product][value, step to the next phase], between runs of zeros
    frames: NDArray[Any]  # FRAME, one a band
    mappings: Floats  # (band, axis, i, j): from reference pixels


def aligned_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Starts on a cache line."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    skip = -raw.ctypes.data % 64
    return raw[skip : skip + size].view(dtype)


def make_canvas(bands: tuple[Band, ...]) -> Canvas:
    frames = np.zeros(len(bands), FRAME)
    frames["weight_scale"] = 1
    profiles: list[Floats] = []
    pixels = 0
    for band, frame in zip(bands, frames, strict=True):
        tiers = beam_tiers(band)
        spread = SPREAD * bands[0].beam.fwhm * band.beam.fwhm / band.reference_fwhm
        frame["max_window"] = tiers[-1].along_x.shape[-1] + np.ceil(spread)
        padding = frame["max_window"] + WIDTH + BLOCK_ROWS
        frame["rows"], frame["columns"] = band.image.shape
        frame["stride"] = frame["columns"] + padding
        frame["start"] = pixels + padding * (frame["stride"] + 1)
        pixels = frame["start"] + (frame["rows"] + padding) * frame["stride"]
        _add_tiers(frame, tiers, padding, profiles)
    degree = max(band.from_reference.coefficients.shape[-1] for band in bands)
    mappings = np.zeros((len(bands), 2, degree, degree))
    pull, half_weight = (aligned_zeros(pixels, np.float32) for _ in range(2))
    canvas = Canvas(pull, half_weight, np.concatenate(profiles, dtype=np.float32), frames, mappings)
    for band, mapping, view in zip(bands, mappings, band_views(canvas, half_weight), strict=True):
        _, i, j = band.from_reference.coefficients.shape
        mapping[:, :i, :j] = band.from_reference.coefficients
        view[:] = band.weight / 2
    return canvas


def band_views(canvas: Canvas, flat: Floats) -> list[Floats]:
    """Each band's own pixels of `pull` or `half_weight`."""
    return [
        flat[start : start + rows * stride].reshape(rows, stride)[:, :columns]
        for start, stride, rows, columns in canvas.frames[["start", "stride", "rows", "columns"]].tolist()
    ]


def band_spans(canvas: Canvas) -> list[slice]:
    """The stretch of `pull` that holds each band's rows, in whole vectors."""
    return [
        slice(start, start + -(-rows * stride // WIDTH) * WIDTH)
        for start, stride, rows in canvas.frames[["start", "stride", "rows"]].tolist()
    ]


def _add_tiers(frame: Any, tiers: list[Tier], padding: int, profiles: list[Floats]) -> None:
    stride = frame["profile_stride"] = tiers[-1].along_x.shape[-1] + padding
    frame["tiers"] = len(tiers)
    profiles.append(np.zeros(padding))
    for t, tier in enumerate(tiers):
        phases, rank, width = tier.along_x[1:].shape
        frame["max_flux"][t] = min(tier.max_flux, np.finfo(np.float32).max)
        frame["width"][t], frame["phases"][t], frame["rank"][t] = width, phases, rank
        for name, table in (("x_table", tier.along_x), ("y_table", tier.along_y)):
            if name == "y_table" and np.allclose(table, tier.along_x, rtol=0, atol=1e-9):
                frame[name][t] = frame["x_table"][t]  # one table is kinder to the cache
                continue
            rows = np.zeros((phases + 1, rank, 2, stride))
            rows[:, :, 0, :width] = table
            rows[:-1, :, 1, :width] = np.diff(table, axis=0)
            frame[name][t] = sum(part.size for part in profiles)
            profiles.append(rows.ravel())
