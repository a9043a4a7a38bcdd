"""From a campaign's member to its maps, its truth and its open store."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from pcatde_dist.api.opening import HeldRun, hold_run, hold_stored_run
from pcatde_dist.config.campaign import NEGATED, Case, Member
from pcatde_dist.config.planes import named_files
from pcatde_dist.config.run import FIXED_KEYS
from pcatde_dist.config.settings import Settings
from pcatde_dist.config.sz import SzSettings
from pcatde_dist.inputs.build import Prepared, build_problem
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.mocks.catalogs import catalog_table
from pcatde_dist.mocks.cluster import TEMPLATE_NAME
from pcatde_dist.mocks.injection import Injector
from pcatde_dist.mocks.simulate import Mock, make_mock, map_hdu
from pcatde_dist.mocks.survey import load_survey
from pcatde_dist.model.problem import Problem
from pcatde_dist.store.campaign import CampaignFolder, Entry
from pcatde_dist.store.reader import Store

CASES_KEPT = 8  # whose maps stay in memory between realizations


class _Inputs(NamedTuple):
    settings: Settings  # for the fit
    mock: Mock | None = None
    injected: dict[str, float] | None = None  # amplitudes


class Preparer:
    def __init__(self) -> None:
        self._observation = lru_cache(CASES_KEPT)(_observation)

    def build(self, member: Member) -> Prepared:
        with threadpool_limits(1):
            return build_problem(self._inputs(member).settings)

    def open(self, member: Member, folder: CampaignFolder) -> HeldRun | None:
        """None if it has already met its goal. A member that has begun needs only its store."""
        location, run = folder.member_location(member.name), member.case.settings.run
        if store := folder.store(member.name):
            sz = _with_own_measurements(member.case.settings, store)
            if is_finished(store, member) and sz == store.settings.sz:
                return None
            opened = hold_stored_run(location, sz=sz)
            return replace(opened, run=run, settings=opened.settings | {"run": run.model_dump(mode="json")})
        inputs = self._inputs(member)
        opened = hold_run(inputs.settings, location)
        try:
            if inputs.mock and isinstance(opened.origin, Problem):
                amplitudes = (
                    inputs.injected if member.case.inject else _amplitudes(inputs.mock, opened.origin)
                )
                _write_truth(folder, member.name, inputs.mock, amplitudes or {})
        except BaseException:
            opened.writer.close()
            raise
        return opened

    def _inputs(self, member: Member) -> _Inputs:
        observation = self._observation(member.case)
        if observation is None or member.realization is None:
            return _Inputs(member.case.settings)
        if isinstance(observation, Injector) and member.realization == NEGATED:
            return _Inputs(observation.negated())
        if isinstance(observation, Injector):
            mock, amplitudes = observation.realize(member.realization)
            return _Inputs(mock.settings, mock, amplitudes)
        mock = make_mock(member.case.settings, member.realization, observation)
        return _Inputs(mock.settings, mock)


def _write_truth(folder: CampaignFolder, name: str, mock: Mock, amplitudes: dict[str, float]) -> None:
    maps = [
        map_hdu(band, image.astype(np.float32), band.level_unit, f"{band.name}_{component}")
        for component, images in mock.truth.components.items()
        for band, image in zip(mock.bands, images, strict=True)
        if image.any()
    ]
    folder.write_known(
        name, catalog_table(mock.bands, mock.truth.galaxies), amplitudes, maps, mock.truth.cluster.temperature
    )


def _with_own_measurements(settings: Settings, store: Store) -> SzSettings:
    """The config's [sz], and then what a mock drew for this member."""
    cluster = settings.mock.cluster if settings.mock else None
    drawn = store.settings.sz.measurements[::-1][: len(cluster.measurements) if cluster else 0][::-1]
    return settings.sz.model_copy(update={"measurements": settings.sz.measurements + drawn})


def is_finished(store: Store, member: Member) -> bool:
    stored, wanted = store.run_settings, member.case.settings.run
    same_goal = all(getattr(stored, k) == getattr(wanted, k) for k in ("draws", "target_rhat", "target_ess"))
    return same_goal and bool(store.progress.get("outcome"))


def entries(members: list[Member]) -> list[Entry]:
    digests = {case: _digest(case) for case in {member.case for member in members}}
    return [
        Entry(
            name,
            case.name,
            case.labels,
            _kind(case, realization),
            realization,
            digests[case],
        )
        for name, case, realization in members
    ]


def _kind(case: Case, realization: int | None) -> Literal["real", "negative", "injected", "mock"]:
    if realization is None:
        return "real"
    return "negative" if realization == NEGATED else "injected" if case.inject else "mock"


def _observation(case: Case) -> Injector | list[LoadedBand] | None:
    if case.inject:
        return Injector(case.settings, case.inject)
    return load_survey(case.settings, case.settings.mock) if case.settings.mock else None


def _amplitudes(mock: Mock, problem: Problem) -> dict[str, float]:
    """The true ones, where they mean the same as the fit's. With no cluster, every template is absent."""
    true = mock.truth.cluster.amplitudes
    if not true:
        return {template.label: 0.0 for template in problem.templates}
    by_label = {f"{TEMPLATE_NAME}_{band.name}": true.get(band.name, 0.0) for band in problem.bands}
    return {t.label: by_label[t.label] for t in problem.templates if t.label in by_label and t.unit}


def _digest(case: Case) -> str:
    """Unchanged only if the case's members are. If it has changed, they may still be the same."""
    free = {"run": set(type(case.settings.run).model_fields) - set(FIXED_KEYS), "mock": {"realizations"}}
    parts = [
        case.settings.model_dump(mode="json", exclude=free),
        case.inject and case.inject.model_dump(mode="json", exclude={"realizations"}),
    ]
    return hashlib.sha256(json.dumps([parts, list(_file_stamps(parts))]).encode()).hexdigest()[:16]


def _file_stamps(value: Any) -> Iterator[tuple[int, int]]:
    for path in named_files(value):
        with suppress(OSError):
            yield (status := path.stat()).st_size, status.st_mtime_ns
