"""What the pilot chain settled, in words."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.fields import shapes
from pcatde_dist.model.fields.layers import Fields, Layer

SHAPE_WORDS = {
    "smooth": "smoothed",
    "pixel": "between neighbouring pixels",
    "beam": "beam-shaped",
    "drift": "drifts",
}


def describe_settled(fields: Fields) -> list[str]:
    """Each part's rms in a pixel, at a typical place."""
    lines = []
    for b, (view, settled_band) in enumerate(zip(fields.views, fields.problem.bands, strict=True)):
        band, settled = view.band, fields.settled
        white = np.sqrt(np.nanmedian(fields.measured_variance(b)))
        parts = [f"white noise {white:.3g}, or {white / np.nanmedian(band.error):.3g} times the errors"]
        if (raised := np.nanmedian(settled_band.error)) > 1.1 * white:
            parts[0] += f", and taken as {raised:.3g}"
        if settled.noise[b].any():
            kinds = _shapes(settled.noise[b], settled.stripe_angle[b])
            parts.append(f"correlated noise {_rms(fields, b, 'noise'):.3g} ({kinds})")
        if settled.faint:
            parts.append(f"galaxies under the floor {_rms(fields, b, 'faint'):.3g}")
        if settled.cloud.any():
            parts.append(f"cloud {_rms(fields, b, 'cloud'):.3g}")
        lines.append(f"{band.name}, rms in {band.level_unit}: {'; '.join(parts)}")
    envelope = fields.views[0].at_nearest_sites(fields.settled.envelope)[fields.views[0].band.usable]
    if (contrast := envelope.max() / envelope.min()) > 1.05:
        lines.append(f"the cloud's structure is {contrast:.2g} times as strong in some places as in others")
    return lines


def _rms(fields: Fields, b: int, kind: str) -> float:
    view, lattice = fields.views[b], fields.lattice

    def variance(layer: Layer) -> float:
        power = np.sum(lattice.multiplicity() * np.abs(fields.response(layer, b)) ** 2) / lattice.size
        return float(power * np.median(view.at_nearest_sites(layer.sd)[view.band.usable]) ** 2)

    return float(np.sqrt(sum(variance(layer) for layer in fields.layers if layer.kind == kind)))


def _shapes(powers: Floats, angles: Floats) -> str:
    words = [
        SHAPE_WORDS[name]
        for name, power in zip(shapes.NOISE_SHAPES[: shapes.FIRST_STRIPE], powers, strict=False)
        if power
    ]
    in_use = powers[shapes.FIRST_STRIPE :].reshape(2, -1).any(1)
    return ", ".join(
        words + [f"stripes at {np.degrees(angle):.0f} deg to the x axis" for angle in angles[in_use]]
    )
