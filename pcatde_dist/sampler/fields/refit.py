"""One step of the fields' strengths towards their most probable values, given what the sources leave.

The fields are integrated out. The scores' means come from a simulation that goes through the same solver as
the data, so masks, uneven depth and unlike grids bias nothing. The information only sets the step's length.
"""

import numpy as np

from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.render.fields.conditional import Conditional
from pcatde_dist.render.fields.noise_maps import NoiseMaps, simulate
from pcatde_dist.sampler.fields import envelope, strengths, stripes
from pcatde_dist.sampler.fields.islands import islands
from pcatde_dist.sampler.fields.parts import Part, Whitened, WhitePart, field_parts, information, white_parts


def refit(
    conditional: Conditional, given: NoiseMaps, gain: float, faint: float | None, rng: np.random.Generator
) -> Settled:
    """`gain` is the share of Newton's step to take."""
    fields = conditional.maps.fields
    parts: list[Part | WhitePart] = [*field_parts(fields), *white_parts(fields)]
    if not parts:
        return fields.settled
    # Where the white noise has been raised to its least, the data get the rest of it, as the simulation does.
    lacking = [
        (band.error**2 - fields.measured_variance(b)).clip(0) for b, band in enumerate(fields.problem.bands)
    ]
    raised = [
        r + np.sqrt(v) * rng.standard_normal(r.shape) for r, v in zip(given.images, lacking, strict=True)
    ]
    made = simulate(conditional, rng)[1]
    data, simulated = Whitened(conditional, NoiseMaps(raised, given.sketch)), Whitened(conditional, made)

    elsewhere = 1.0 - islands(fields.stated)
    scores, of_cloud = np.zeros(len(parts)), np.zeros(fields.lattice.shape)
    powers = np.array([fields.settled.cloud[part.key[1]] if part.key[0] == "cloud" else 0 for part in parts])
    for n, part in enumerate(parts):
        counts = (
            fields.views[part.band].at_nearest_sites(elsewhere) if isinstance(part, WhitePart) else elsewhere
        )
        local = counts * (data.terms(part) - simulated.terms(part)) / 2
        scores[n] = local.sum()
        if powers[n]:
            of_cloud += powers[n] * local

    by_level = [information(fields, level, parts) for level in conditional.levels]
    keys = list(dict.fromkeys(part.key for part in parts))
    summing = np.array([[part.key == key for part in parts] for key in keys], float)
    total = sum(level.area * each for level, each in zip(conditional.levels, by_level, strict=True))
    settled = strengths.stepped(fields, keys, summing @ scores, summing @ total @ summing.T, gain, faint)

    if powers.any():
        on_power = [powers @ each @ powers / fields.lattice.size for each in by_level]
        density = (
            elsewhere
            * fields.views[0].coverage
            * np.tensordot(on_power, [level.share for level in conditional.levels], 1)
        )
        settled = settled._replace(envelope=envelope.stepped(fields, of_cloud, density, gain))
    return settled._replace(
        stripe_angle=stripes.likeliest_angles(fields, settled, data.spectra, simulated.spectra)
    )
