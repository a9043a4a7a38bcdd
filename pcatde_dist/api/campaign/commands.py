"""`run`, `resume`, `status` and `check` of a campaign. Bad input is refused before anything is written."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from astropy import units as u

from pcatde_dist.api.campaign.members import Preparer, entries
from pcatde_dist.api.campaign.summary import CampaignSummary, summarize
from pcatde_dist.api.campaign.work import carry_out
from pcatde_dist.api.opening import MOST_DIFFERENCES, default_store
from pcatde_dist.config.campaign import Member, expand, overridden
from pcatde_dist.config.load import Source, load_mapping
from pcatde_dist.config.overrides import Overrides, as_overrides
from pcatde_dist.config.planes import ArrayPlane, FilePlane
from pcatde_dist.config.position import Point, parse_point
from pcatde_dist.config.run import FIXED_KEYS
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import Prepared
from pcatde_dist.store.campaign import CampaignFolder, Entry, Manifest
from pcatde_dist.store.files import Location
from pcatde_dist.store.observed import differences

_EXTENDING = ("mock.realizations", "inject.realizations")


def run(
    source: Source,
    store: Location | None,
    overrides: Overrides,
    started: float,
    address: str | None,
    quiet: bool,
    inject: bool = False,
) -> CampaignSummary:
    mapping, paths = load_mapping(source)
    mapping = overridden({"inject": {}} | mapping if inject else mapping, overrides)
    folder = CampaignFolder(store or default_store(source).with_suffix(".campaign"))
    folder.require_vacant_or_ours()
    if folder.exists() and (model := folder.manifest().config.get("model")):
        mapping = {"model": model} | mapping  # a config that names no model goes on with the campaign's
    members = expand(mapping, paths)
    preparer = Preparer()
    if not folder.exists():
        _require_one_sound(members, preparer)
    with folder.held():
        listed = entries(members)
        if folder.exists():
            _require_same_campaign(folder, members, listed, preparer)
        folder.write_manifest(Manifest(_plain(mapping), str(paths), listed))
        carry_out(folder, members, preparer, started, address, quiet)
    return summarize(folder, members, address)


def resume(
    store: Location, overrides: Overrides, started: float, address: str | None, quiet: bool
) -> CampaignSummary:
    folder, overrides = CampaignFolder(store), as_overrides(overrides)
    with folder.held():
        before = folder.manifest()
        for key, _ in overrides:
            if key.removeprefix("run.") in FIXED_KEYS:
                raise InputError(f"a resumed campaign cannot change {key}")
            extends = key in _EXTENDING and key.partition(".")[0] in before.config
            if not key.startswith("run.") and not extends:
                raise InputError(
                    f"--set {key}: a resumed campaign can change only run.* keys and realizations"
                )
        mapping = overridden(before.config, overrides)
        members = expand(mapping, Path(before.folder))
        _require_none_dropped(folder, before.entries, members)
        # The members that have begun go on from their stores, whatever has become of their files.
        digests = {entry.case: entry.digest for entry in before.entries}
        listed = [entry._replace(digest=digests[entry.case]) for entry in entries(members)]
        folder.write_manifest(Manifest(mapping, before.folder, listed))
        carry_out(folder, members, Preparer(), started, address, quiet)
    return summarize(folder, members, address)


def status(store: Location) -> CampaignSummary:
    folder = CampaignFolder(store)
    manifest = folder.manifest()
    return summarize(folder, expand(manifest.config, Path(manifest.folder)))


def check(source: Source, overrides: Overrides) -> Prepared:
    mapping, paths = load_mapping(source)
    members = expand(overridden(mapping, overrides), paths)
    first, notes, faults = None, [], []
    for member, built in _build_each_case(members, Preparer()):
        if isinstance(built, str):
            faults.append(built)
        else:
            first = first or built
            notes += [f"{member.name}: {note}" for note in built.notes]
    if faults or first is None:
        raise InputError("\n".join(faults))
    return first._replace(notes=[*notes, f"members: {len(members):,}; the cost below is that of one"])


def _require_one_sound(members: list[Member], preparer: Preparer) -> None:
    """One bad field fails alone, but a fault that every case shares is the config's."""
    faults = []
    for _, built in _build_each_case(members, preparer):
        if isinstance(built, Prepared):
            return
        faults.append(built)
    raise InputError(faults[0])


def _build_each_case(members: list[Member], preparer: Preparer) -> Iterator[tuple[Member, Prepared | str]]:
    """Its last member, or what is wrong with it."""
    for case, member in {member.case: member for member in members}.items():
        try:
            yield member, preparer.build(member)
        except InputError as error:
            yield member, f"{error} (in {case.name})" if case.name else str(error)


def _require_same_campaign(
    folder: CampaignFolder, members: list[Member], listed: list[Entry], preparer: Preparer
) -> None:
    """Members may be added, and those that have not begun may change."""
    before = folder.manifest().entries
    _require_none_dropped(folder, before, members)
    digests = {entry.name: entry.digest for entry in before}
    for member, entry in zip(members, listed, strict=True):
        if digests.get(member.name) == entry.digest or not (store := folder.store(member.name)):
            continue
        stored, wanted = store.run_settings, member.case.settings.run
        changed = [f"run.{key}" for key in FIXED_KEYS if getattr(stored, key) != getattr(wanted, key)]
        if changed := changed + differences(store.problem, preparer.build(member).problem):
            raise InputError(
                f"{folder.location} holds another campaign, and was left as it is. {member.name} differs in "
                f"{', '.join(changed[:MOST_DIFFERENCES])}. Choose a new place with --store, or remove "
                "the members that should start afresh"
            )


def _require_none_dropped(folder: CampaignFolder, before: Iterable[Entry], members: list[Member]) -> None:
    names = {member.name for member in members}
    for entry in before:
        if entry.name not in names and folder.store(entry.name):
            raise InputError(
                f"{folder.location} holds the member {entry.name}, which these settings lack, and was left "
                "as it is. Choose a new place with --store, or remove that member"
            )


def _plain(value: Any) -> Any:
    """As JSON can hold it. An array is left out, so only `run` can begin the members that need it."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    if hasattr(value, "icrs") and value.isscalar:
        return str(parse_point(value))
    is_text = isinstance(value, Path | Point | FilePlane | ArrayPlane | u.UnitBase)
    return str(value) if is_text or getattr(value, "shape", None) == () else "<array in memory>"
