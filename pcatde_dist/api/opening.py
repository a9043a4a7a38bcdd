"""Taking hold of a run's store. Whatever can be wrong with the input is found here, before Ray starts."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import scipy.linalg  # noqa: F401  # loads SciPy's own BLAS, so that the limit on threads reaches it
from threadpoolctl import threadpool_limits

from pcatde_dist.config.fields import Section
from pcatde_dist.config.load import Source, validate
from pcatde_dist.config.overrides import Overrides, apply_overrides
from pcatde_dist.config.run import FIXED_KEYS, RunSettings
from pcatde_dist.config.settings import ModelSettings, Settings
from pcatde_dist.config.sz import SzSettings
from pcatde_dist.ensemble.coordinator import Coordinator
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.registry import variables
from pcatde_dist.store.files import Location
from pcatde_dist.store.observed import differences
from pcatde_dist.store.reader import Store, open_store
from pcatde_dist.store.writer import StoreWriter

MOST_DIFFERENCES = 6


@dataclass
class HeldRun:
    """A store whose lease we hold. Whoever does not get a coordinator from it closes `writer`."""

    writer: StoreWriter
    run: RunSettings
    settings: dict[str, Any]  # all of them, as they are stored
    origin: Problem | Store  # of a new run, or of a resumed one
    notes: list[str]
    has_new_sz: bool = False  # which the store must keep, even if its run is finished

    def coordinator(self, tell: Callable[[str], None] = lambda line: None) -> Coordinator:
        if isinstance(self.origin, Problem):
            self.writer.create(self.origin, variables(self.origin), self.settings, self.run.chains)
            # The chains get the problem as the store gives it back, just as a resumed run's do.
            self.origin = open_store(self.writer.location)
        self.writer.record_settings(self.settings)
        return Coordinator(self.writer, self.origin, self.run, tell, self.has_new_sz)


def hold_run(settings: Settings, location: Location) -> HeldRun:
    """For a new store, or one that holds the same model and data.

    A config that names no model goes on with the store's.
    """
    if settings.mock is not None:
        raise InputError("this config describes a mock; make it with `pcatde mock`, then run its config.toml")
    if "ideal" not in settings.model.model_fields_set and _holds_ideal_run(location):
        settings = settings.model_copy(update={"model": ModelSettings(ideal=True)})
    with threadpool_limits(1):  # the maps must not round differently on another number of cores
        problem, settings, notes = build_problem(settings)
    with _closed_on_error(StoreWriter(location)) as writer:
        if writer.is_new:
            return HeldRun(writer, settings.run, settings.model_dump(mode="json"), problem, list(notes))
        store = open_store(location)
        if changed := differences(store.problem, problem) + _changed_keys(store, settings.run):
            more = ", and more" if len(changed) > MOST_DIFFERENCES else ""
            raise InputError(
                f"{store.location} holds another run, and was left as it is. It differs in "
                f"{', '.join(changed[:MOST_DIFFERENCES])}{more}. Choose a new place with --store"
            )
        return _resumed(writer, store, settings.run, settings.sz)


def hold_stored_run(location: Location, overrides: Overrides = (), sz: SzSettings | None = None) -> HeldRun:
    open_store(location, verify=False)  # so that a mistyped name is not created
    with _closed_on_error(StoreWriter(location)) as writer:
        store = open_store(location)
        before = store.run_settings
        given = apply_overrides({"run": before.model_dump(mode="json")}, overrides)
        if others := sorted(given.keys() - {"run"}):
            raise InputError(f"--set {others[0]}: a resumed run can change only run.* keys")
        run = validate(_RunOnly, given).run
        if changed := _changed_keys(store, run):
            raise InputError(f"a resumed run cannot change {', '.join(changed)}")
        if run.draws and (run.target_rhat, run.target_ess) != (before.target_rhat, before.target_ess):
            raise InputError("this run has fixed draws; add --set run.draws= to sample to a target instead")
        return _resumed(writer, store, run, sz)


def default_store(source: Source) -> Path:
    """In the working folder, and named after the config or the first map."""
    if isinstance(source, Mapping | Settings):
        return Path("run.zarr")
    name = Path(str(source if isinstance(source, str | Path) else source[0]).partition("[")[0])
    while name.suffix.lower() in (".toml", ".fits", ".fit", ".fts", ".fz", ".gz", ".bz2", ".xz", ".zip"):
        name = name.with_suffix("")
    return Path(f"{name.name}.zarr")


class _RunOnly(Section):
    run: RunSettings


def _holds_ideal_run(location: Location) -> bool:
    try:
        return open_store(location, verify=False).problem.fields is None
    except InputError:
        return False


def _resumed(writer: StoreWriter, store: Store, run: RunSettings, sz: SzSettings | None) -> HeldRun:
    notes = [f"resuming {store.location} after {store.warmup_draws} draws of burn-in and {store.draws} more"]
    then, now = json.loads(store.attributes["versions"])["pcatde-dist"], version("pcatde-dist")
    writer.expect(variables(store.problem))
    if then != now:
        notes.append(f"it was begun with pcatde-dist {then}, whose further draws would differ from {now}'s")
    settings = json.loads(store.attributes["settings"]) | {"run": run.model_dump(mode="json")}
    if sz and sz != store.settings.sz:
        return HeldRun(
            writer, run, settings | {"sz": sz.model_dump(mode="json")}, store, notes, has_new_sz=True
        )
    return HeldRun(writer, run, settings, store, notes)


def _changed_keys(store: Store, run: RunSettings) -> list[str]:
    stored = store.run_settings
    pairs = {key: (getattr(stored, key), getattr(run, key)) for key in FIXED_KEYS}
    return [f"run.{key} ({old} in the store, {new} now)" for key, (old, new) in pairs.items() if old != new]


@contextmanager
def _closed_on_error(writer: StoreWriter) -> Iterator[StoreWriter]:
    try:
        yield writer
    except BaseException:
        writer.close()
        raise
