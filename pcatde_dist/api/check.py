"""`pcatde check`: validate the inputs, and show them as they were understood."""

from collections.abc import Iterable
from pathlib import Path

from pcatde_dist.config.campaign import as_overrides, is_campaign
from pcatde_dist.config.load import Source, load_settings
from pcatde_dist.errors import InputError
from pcatde_dist.model.build import Prepared, build_problem
from pcatde_dist.model.cost import describe_cost

PICTURE_FORMATS = (".png", ".pdf", ".svg")


def check(source: Source, overrides: Iterable[str] = (), output: str | Path | None = None) -> Prepared:
    """Reads everything that a run would, and samples nothing. Draws the inputs to `output`, if given.

    The result's `notes` say what was understood, and its `settings` have the defaults filled in.
    Of a campaign, every case is read, and the result and the picture are those of the first.
    """
    if output is not None and Path(output).suffix.lower() not in PICTURE_FORMATS:
        raise InputError(f"{output}: the picture's name must end in {', '.join(PICTURE_FORMATS)}")
    if is_campaign(source, overrides := as_overrides(overrides)):
        from pcatde_dist.api.campaign import commands

        prepared = commands.check(source, overrides)
    else:
        prepared = build_problem(load_settings(source, overrides))
    if output is not None:
        from pcatde_dist.api.preview import draw_inputs

        try:
            draw_inputs(prepared.problem).savefig(output, dpi=100)
        except OSError as error:
            raise InputError(f"{output}: {error.strerror}") from None
    cost = describe_cost(prepared.problem, prepared.settings.run)
    return prepared._replace(notes=[*prepared.notes, cost])
