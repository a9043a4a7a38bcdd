"""A tiny two-band field with every kind of term, so that a run is mostly coordination."""

from pathlib import Path

import numpy as np
from astropy.io import fits

CONFIG = """\
[[bands]]
name = "A"
image = "A.fits"
error = "1 mJy/beam"
fwhm = "3 pix"

[[bands]]
name = "B"
image = "B.fits"
error = "1 mJy/beam"
fwhm = "4 pix"

[model]
ideal = true

[sources]
min_flux = "4 mJy"
slope = 2.5
parsimony = 0.5
confusion = false
color_correlation = 0
colors.B = { ratio = 0.7, dex = 0.15 }

[fourier]
order = 1
rms = "1 mJy/beam"
index = -2.6
colors = { B = 1.0 }
"""


def write_field(folder: Path, side: int = 14) -> Path:
    """Returns the config."""
    rng = np.random.default_rng(7)
    rows, columns = np.indices((side, side))
    x, y = rng.uniform(1, side - 2, (2, side**2 // 60, 1, 1))
    for name, fwhm, flux in (("A", 3, 12), ("B", 4, 8)):
        sources = flux * 0.5 ** (((columns - x) ** 2 + (rows - y) ** 2) / (fwhm / 2) ** 2)
        image = sources.sum(0) + rng.normal(size=rows.shape)
        fits.writeto(folder / f"{name}.fits", image, fits.Header({"BUNIT": "mJy/beam"}))
    (folder / "field.toml").write_text(CONFIG)
    return folder / "field.toml"
