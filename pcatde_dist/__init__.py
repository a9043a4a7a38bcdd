"""Probabilistic cataloguing of point sources over diffuse emission."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pcatde_dist.analysis.components import PosteriorMap
    from pcatde_dist.analysis.pooling.pooled import Pooled
    from pcatde_dist.analysis.report.verdict import Finding
    from pcatde_dist.analysis.run import Run, open_run
    from pcatde_dist.analysis.sz.cluster import SzResult
    from pcatde_dist.api.campaign.summary import CampaignSummary
    from pcatde_dist.api.check import check
    from pcatde_dist.api.condense import condense
    from pcatde_dist.api.mock import mock
    from pcatde_dist.api.node import keep_node
    from pcatde_dist.api.pool import Injection, inject, pool
    from pcatde_dist.api.report import report
    from pcatde_dist.api.result import RunResult
    from pcatde_dist.api.run import resume, run, status
    from pcatde_dist.api.sz import sz
    from pcatde_dist.errors import InputError, InterruptedRun, PcatdeError
    from pcatde_dist.inputs.build import Prepared
    from pcatde_dist.store.reader import Store, open_store

    __version__: str

__all__ = [
    "CampaignSummary",
    "Finding",
    "Injection",
    "InputError",
    "InterruptedRun",
    "PcatdeError",
    "Pooled",
    "PosteriorMap",
    "Prepared",
    "Run",
    "RunResult",
    "Store",
    "SzResult",
    "check",
    "condense",
    "inject",
    "keep_node",
    "mock",
    "open_run",
    "open_store",
    "pool",
    "report",
    "resume",
    "run",
    "status",
    "sz",
]

# Each is imported on first use, so that `pcatde --help` and the workers load only what they need.
_MODULES = {
    "analysis.components": ("PosteriorMap",),
    "analysis.pooling.pooled": ("Pooled",),
    "analysis.report.verdict": ("Finding",),
    "analysis.run": ("Run", "open_run"),
    "analysis.sz.cluster": ("SzResult",),
    "api.campaign.summary": ("CampaignSummary",),
    "api.check": ("check",),
    "api.condense": ("condense",),
    "api.mock": ("mock",),
    "api.node": ("keep_node",),
    "api.pool": ("Injection", "inject", "pool"),
    "api.report": ("report",),
    "api.result": ("RunResult",),
    "api.run": ("resume", "run", "status"),
    "api.sz": ("sz",),
    "errors": ("InputError", "InterruptedRun", "PcatdeError"),
    "inputs.build": ("Prepared",),
    "store.reader": ("Store", "open_store"),
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:  # a type checker would take any mistyped name for one of these

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("pcatde-dist")
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
