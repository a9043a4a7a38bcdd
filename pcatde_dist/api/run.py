"""Starting, resuming and inspecting a run, or a campaign of them.

The rest of the package is imported inside the functions, since `run.max_time` counts that time too.
"""

import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcatde_dist.api.campaign.summary import CampaignSummary
    from pcatde_dist.api.result import RunResult
    from pcatde_dist.config.load import Source
    from pcatde_dist.config.overrides import Overrides
    from pcatde_dist.store.files import Location


def run(
    source: "Source",
    store: "Location | None" = None,
    overrides: "Overrides" = (),
    *,
    address: str | None = None,
    quiet: bool = False,
    **sections: Any,
) -> "RunResult | CampaignSummary":
    """Samples until the chains agree or a limit is reached, and resumes the store if it holds this run.

    A config with [mock], [fields], [grid] or [inject] is a campaign of many runs.

    Parameters
    ----------
    source : path, list of paths, or mapping
        A TOML config, the FITS maps alone, or a mapping like a config, which may hold arrays.
    store : path, optional
        A folder or s3:// address. By default it is the input's name, with the ending .zarr.
    overrides : mapping, or list of str
        Changes to the settings, as ``{"run.chains": 8}`` or ``["run.chains=8"]``.
    address : str, optional
        A Ray cluster. Without it, the chains run on this machine.
    quiet : bool
        Whether to show no progress.
    **sections
        More changes, by section of the config, as ``region={"center": "17.43 35.62", "size": "8 arcmin"}``.

    Returns
    -------
    RunResult
        For a campaign, a `CampaignSummary`.

    Examples
    --------
    >>> result = pcatde_dist.run(["PSW.fits", "PMW.fits", "PLW.fits"], "field.zarr", run={"chains": 4})
    >>> catalog = result.catalog
    """
    started = time.monotonic()
    from pcatde_dist.api import opening, single
    from pcatde_dist.config.campaign import is_campaign
    from pcatde_dist.config.load import load_settings
    from pcatde_dist.config.overrides import as_overrides

    if is_campaign(source, overrides := as_overrides(overrides, sections)):
        from pcatde_dist.api.campaign import commands

        return commands.run(source, store, overrides, started, address, quiet)
    settings = load_settings(source, overrides)
    opened = opening.hold_run(settings, store or opening.default_store(source))
    return single.carry_out(opened, started, address, quiet)


def resume(
    store: "Location",
    overrides: "Overrides" = (),
    *,
    address: str | None = None,
    quiet: bool = False,
    **sections: Any,
) -> "RunResult | CampaignSummary":
    """Goes on from a store's last commit, or extends a finished run.

    Parameters
    ----------
    store : path
        A run's folder or s3:// address.
    overrides : mapping, or list of str
        Changes to the run's targets and limits, as ``{"run.target_ess": 1000}``.
    address : str, optional
        A Ray cluster. Without it, the chains run on this machine.
    quiet : bool
        Whether to show no progress.
    **sections
        The same changes, as ``run={"target_ess": 1000}``.

    Returns
    -------
    RunResult
        For a campaign, a `CampaignSummary`.

    Examples
    --------
    >>> result = pcatde_dist.resume("field.zarr", run={"max_time": "1 h"})
    """
    started = time.monotonic()
    from pcatde_dist.api import opening, single
    from pcatde_dist.config.overrides import as_overrides

    overrides = as_overrides(overrides, sections)
    if _holds_campaign(store):
        from pcatde_dist.api.campaign import commands

        return commands.resume(store, overrides, started, address, quiet)
    return single.carry_out(opening.hold_stored_run(store, overrides), started, address, quiet)


def status(store: "Location") -> "RunResult | CampaignSummary":
    """Reads the last commit of a live or stopped run. It writes nothing.

    Parameters
    ----------
    store : path
        A run's folder or s3:// address.

    Returns
    -------
    RunResult
        For a campaign, a `CampaignSummary`.

    Examples
    --------
    >>> is_done = pcatde_dist.status("field.zarr").converged
    """
    from pcatde_dist.api.result import RunResult
    from pcatde_dist.ensemble.summary import summarize
    from pcatde_dist.store.reader import open_store

    if _holds_campaign(store):
        from pcatde_dist.api.campaign import commands

        return commands.status(store)
    return RunResult.of(summarize(open_store(store)))


def _holds_campaign(store: "Location") -> bool:
    from pcatde_dist.store.campaign import CampaignFolder

    return CampaignFolder(store).exists()
