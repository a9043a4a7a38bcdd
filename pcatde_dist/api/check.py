"""`pcatde check`: validate the inputs, and show them as they were understood."""

from collections.abc import Iterable
from pathlib import Path

from pcatde_dist.config.campaign import as_overrides, is_campaign
from pcatde_dist.config.load import Source, load_settings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import Prepared, build_problem
from pcatde_dist.inputs.cost import describe_cost
from pcatde_dist.outputs import BLANK_SEAL, replacing, require_replaceable

PICTURE_FORMATS = (".png", ".pdf", ".svg")


def check(
    source: Source,
    overrides: Iterable[str] = (),
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
) -> Prepared:
    """Reads everything that a run would, and samples nothing. Draws the inputs to `output`, if given.

    The result's `notes` say what was understood, and its `settings` have the defaults filled in.
    Of a campaign, every case is read, and the result and the picture are those of the first.
    Only `overwrite` replaces a file that is not pcatde's own.
    """
    if output is not None and Path(output).suffix.lower() not in PICTURE_FORMATS:
        raise InputError(f"{output}: the picture's name must end in {', '.join(PICTURE_FORMATS)}")
    if output is not None:
        require_replaceable(Path(output), overwrite)
    if is_campaign(source, overrides := as_overrides(overrides)):
        from pcatde_dist.api.campaign import commands

        prepared = commands.check(source, overrides)
    else:
        prepared = build_problem(load_settings(source, overrides))
    if output is not None:
        from pcatde_dist.api.preview import draw_inputs

        with replacing(Path(output), overwrite) as scratch:
            draw_inputs(prepared.problem).savefig(scratch, dpi=100, metadata={"Creator": BLANK_SEAL})
    cost = describe_cost(prepared.problem, prepared.settings.run)
    return prepared._replace(notes=[*prepared.notes, cost])
