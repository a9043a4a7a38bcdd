"""The beams and the offsets, whose small changes are Gaussian given the rest."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pcatde_dist.model.band import Band
from pcatde_dist.model.optics import OFFSET, SHAPE, WINGS
from pcatde_dist.model.optics_terms import OpticsTerms
from pcatde_dist.model.state import State
from pcatde_dist.sampler.update import Turn, Update
from pcatde_dist.variables import Variable, Variables

if TYPE_CHECKING:
    from pcatde_dist.sampler.workspace import Workspace

SWEEPS_A_DRAW_OF_OPTICS = 6


class BeamsAndOffsets(Update):
    def variables(self) -> Variables:
        if not any(band.optics for band in self.problem.bands):
            return {}
        bands, size = {"band": self.problem.band_names}, OpticsTerms(self.problem).size
        declared = {
            "beam_width": Variable("hyperparameter", "1", "Width of the beam, over the stated one", bands),
            "beam_ellipticity": Variable(
                "detail",
                "1",
                "Half the change in ln(axis ratio), along the x axis and at 45 degrees to it",
                {**bands, "component": ("plus", "cross")},
            ),
            "beam_wings": Variable("detail", "1", "Wings added; 1 makes a Gaussian a Moffat profile", bands),
            "offset": Variable(
                "detail",
                "pix",
                "Where the sky lies in the band, less the stated place",
                {**bands, "axis": ("x", "y")},
            ),
        }
        if size:
            terms = {"term": [str(n) for n in range(size)]}
            declared["optics_term"] = Variable(
                "detail", "1", "All of those and the side lobes, as sampled", terms
            )
        return declared

    def step(self, state: State, workspace: "Workspace", rng: np.random.Generator, turn: Turn) -> None:
        if not state["optics"].size:
            return
        from pcatde_dist.sampler.optics.lines import FieldsFollow, FieldsHeld
        from pcatde_dist.sampler.optics.peak_fluxes import PeakFluxes

        # In the start, a wrong shape would stand in for a source that is still missing. Lobes cannot.
        moving = workspace.residual.optics.is_lobe | (turn.cooling is None)
        # Lines that the fields follow are too dear to make anew in each of the pilot's rounds.
        if turn.cooling or "pilot_rounds" in state or not (self.problem.fields and state["field"].size):
            if moving.any():
                workspace.derived(FieldsHeld).draw(state, rng, moving)
        elif turn.number % SWEEPS_A_DRAW_OF_OPTICS == 2:
            (lines := workspace.derived(FieldsFollow)).draw(state, rng, moving)
            trading = [b for b, band in enumerate(self.problem.bands) if _trades_flux(band)]
            if trading:
                workspace.derived(PeakFluxes).scale(state, lines, trading[rng.integers(len(trading))], rng)

    def record(self, state: State, workspace: "Workspace") -> dict[str, Any]:
        values = workspace.residual.optics.parameters(state["optics"])
        return {
            "beam_width": np.exp(values[:, 0]),
            "beam_ellipticity": values[:, 1:WINGS],
            "beam_wings": values[:, WINGS],
            "offset": values[:, OFFSET],
            "optics_term": state["optics"],
        }


def _trades_flux(band: Band) -> bool:
    return bool(band.optics and band.optics.keeps_sum and band.optics.sd[SHAPE].any())
