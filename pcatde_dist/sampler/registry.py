"""Every update and every source move. A new one is a new file, and a line here.

The order of each list is part of what a seed gives.
"""

from pkgutil import resolve_name

from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.update import Update
from pcatde_dist.variables import Variable, Variables

# Modules of `sources.moves`. Their names label them in the store.
MOVES = (
    "single",
    "pair",
    "split_merge",
    "birth_death",
    "recolor",
    "recolor_pair",
    "exchange",
    "slide",
    "one_band",
    "fill_empty",
    "claim",
)

# A turn takes these two lists in order. In the start the second leads, so that sources do not fill in what
# the diffuse field has yet to find.
SOURCE_UPDATES = (
    "hyper.population:Population",
    "resolved.update:ResolvedSources",
    "sources.update:SourceSweep",
)
MAP_UPDATES = (
    "hyper.error_scale:ErrorScale",
    "hyper.field_color:FieldColor",
    "diffuse.update:DiffuseEmission",
    "fields.update:GaussianFields",
    "templates.update:TemplatesAndLens",
    "optics.update:BeamsAndOffsets",
)


def make_updates(problem: Problem, names: tuple[str, ...]) -> list[Update]:
    return [resolve_name(f"{__package__}.{name}")(problem) for name in names]


def variables(problem: Problem) -> Variables:
    """All that a draw of this problem records."""
    return variables_of(problem, make_updates(problem, SOURCE_UPDATES + MAP_UPDATES))


def variables_of(problem: Problem, updates: list[Update]) -> Variables:
    return {name: variable for update in updates for name, variable in update.variables().items()} | {
        "chi2": Variable(
            "headline",
            "1",
            "Chi-squared over the usable pixels",
            {"band": problem.band_names},
            "float64",
            "sample_stats",
        ),
        "time": Variable(
            "detail", "s", "Processor time of the draw", group="sample_stats", is_monitored=False
        ),
    }
