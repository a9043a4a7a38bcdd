"""Starting, resuming and inspecting a run, or a campaign of them.

The rest of the package is imported inside the functions, since `run.max_time` counts that time too.
"""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pcatde_dist.api.campaign.summary import CampaignSummary
    from pcatde_dist.config.load import Source
    from pcatde_dist.ensemble.summary import RunSummary
    from pcatde_dist.store.files import Location


def run(
    source: "Source",
    store: "Location | None" = None,
    overrides: Iterable[str] = (),
    *,
    address: str | None = None,
    quiet: bool = False,
) -> "RunSummary | CampaignSummary":
    """Sample until the chains agree or a limit is reached, and resume the store if it holds this run.

    `source` is a config file, FITS maps, or a mapping like a config, which may hold arrays. Each override
    is "KEY=VALUE". `address` names a Ray cluster; without it the chains run on this machine.
    A config with [mock], [fields], [grid] or [inject] is a campaign, and `store` is then its folder.
    """
    started = time.monotonic()
    from pcatde_dist.api import opening, single
    from pcatde_dist.config.campaign import as_overrides, is_campaign
    from pcatde_dist.config.load import load_settings

    if is_campaign(source, overrides := as_overrides(overrides)):
        from pcatde_dist.api.campaign import commands

        return commands.run(source, store, overrides, started, address, quiet)
    settings = load_settings(source, overrides)
    opened = opening.hold_run(settings, store or opening.default_store(source))
    return single.carry_out(opened, started, address, quiet)


def resume(
    store: "Location", overrides: Iterable[str] = (), *, address: str | None = None, quiet: bool = False
) -> "RunSummary | CampaignSummary":
    """Go on from a store's last commit. Overrides of `run.*` keys can extend a finished run."""
    started = time.monotonic()
    from pcatde_dist.api import opening, single

    if _holds_campaign(store):
        from pcatde_dist.api.campaign import commands

        return commands.resume(store, overrides, started, address, quiet)
    return single.carry_out(opening.hold_stored_run(store, overrides), started, address, quiet)


def status(store: "Location") -> "RunSummary | CampaignSummary":
    """The last commit of a live or stopped run. It writes nothing."""
    from pcatde_dist.ensemble.summary import summarize
    from pcatde_dist.store.reader import open_store

    if _holds_campaign(store):
        from pcatde_dist.api.campaign import commands

        return commands.status(store)
    return summarize(open_store(store))


def _holds_campaign(store: "Location") -> bool:
    from pcatde_dist.store.campaign import CampaignFolder

    return CampaignFolder(store).exists()
