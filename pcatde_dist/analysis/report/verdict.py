"""The plain answers that open a report: did it converge, does it fit, and what next."""

import shlex
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal, NamedTuple

from pcatde_dist.analysis.checks import (
    chi2_warnings,
    crowd_warnings,
    disagreement_warnings,
    false_source_objections,
    reduced_chi2,
)
from pcatde_dist.analysis.local import LocalRhat
from pcatde_dist.diagnostics.mixing import FEWEST_DRAWS

if TYPE_CHECKING:
    from pcatde_dist.analysis.run import Run


class Finding(NamedTuple):
    """One answer of a report's verdict."""

    status: Literal["good", "warning", "bad", "next"]
    headline: str
    details: Sequence[str] = ()


BURN_IN = [
    Finding("bad", "Not converged: the run is still in burn-in.", ["There is no posterior to show yet."]),
    Finding("next", "Next: let it run.", ["If it has stopped, `pcatde resume` goes on from where it was."]),
]


def verdict(run: "Run", local: LocalRhat) -> list[Finding]:
    convergence, fit = _convergence(run, local), run.fit
    steps, store = [], shlex.quote(PurePath(run.store.location).name)
    if run.verdict.not_finite:
        steps.append("Quote no number from this run. More draws cannot mend it; check the maps and priors.")
    elif convergence.status == "bad":
        draws = f" --set run.draws={max(4 * run.store.draws, 500)}" if run.verdict.targets.draws else ""
        steps.append(f"Before quoting any number, sample for longer: `pcatde resume {store}{draws}`.")
    elif run.store.chains == 1:
        steps.append("Run again with four chains, to see whether they find the same sky.")
    elif fit.status != "bad":
        steps.append(
            f"`pcatde condense {store} --output catalog.fits` writes the catalogue. "
            "Its column `secure` marks the sources to trust."
        )
    if fit.status == "bad":
        steps.append("Look at the residuals below, mend the errors, the beam or the model, and run again.")
    elif fit.status == "warning":
        steps.append(
            "Look at the residuals below, and leave out any sources that are flagged as a crowd. "
            "`pcatde inject` measures the catalogue's purity."
        )
    return [convergence, fit, Finding("next", "What to do next", steps)]


def _convergence(run: "Run", local: LocalRhat) -> Finding:
    details = [run.verdict.reason, *disagreement_warnings(run.problem, local)]
    if not run.converged:
        return Finding("bad", "Not converged.", details)
    if run.store.chains == 1:
        return Finding("warning", "One chain agrees with itself, which cannot show convergence.", details)
    if len(details) > 1:
        return Finding("warning", "Converged overall, but not everywhere on the sky.", details)
    places = f"No place on the sky has R-hat over {local.limit:.2f}."
    if len(run.chains[0]) < FEWEST_DRAWS:
        places = "Too few catalogues were stored to compare the chains place by place."
    return Finding("good", "Converged.", [*details, places])


def fit_finding(run: "Run") -> Finding:
    reduced = reduced_chi2(run.store)
    misfit = chi2_warnings(run.problem, reduced)
    crowds = crowd_warnings(run.problem, [draw for chain in run.chains for draw in chain])
    if objections := false_source_objections(run.store):
        advice = (
            []
            if run.problem.fields
            else ["Without `model.ideal`, the model has room for correlated noise and clouds."]
        )
        status: Literal["warning", "bad"] = "warning" if run.problem.fields and not misfit else "bad"
        return Finding(status, "Some of the sources may be false.", [*objections, *misfit, *crowds, *advice])
    if misfit and run.problem.infers_in_bands("error_scale").all():
        return Finding("warning", "The model fits only with rescaled errors.", misfit + crowds)
    if misfit:
        return Finding("bad", "The model does not fit.", misfit + crowds)
    values = ", ".join(f"{v:.2f} in {band.name}" for band, v in zip(run.problem.bands, reduced, strict=True))
    chi2 = f"Chi-squared a pixel is {values}, where a perfect model gives 1."
    if reduced.min() < 0.9 and not run.fields:
        chi2 += " The errors look a little large."
    elif reduced.max() > 1.03:
        chi2 += " Sources under the flux floor often add this much; the predictive checks say more."
    if crowds:
        return Finding("warning", "The model fits, except in places.", [chi2, *crowds])
    tested = "Nothing suggests that sources stand in for noise or for a cloud."
    if objections is None:
        tested = "The tests for false sources were not made: they need a dozen sources and no known list."
    return Finding("good", "The model fits.", [chi2, tested])
