"""A campaign's folder: the list of its members, their stores, and what is known to be in their maps."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np
from astropy.io import fits
from astropy.table import Table

from pcatde_dist.arrays import Floats
from pcatde_dist.errors import InputError
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.store import lease
from pcatde_dist.store.files import Location, files_at
from pcatde_dist.store.reader import Store, open_store
from pcatde_dist.store.snapshot import Snapshot

FORMAT = 2
MANIFEST, FAILURES = "campaign.json", "failures.json"


class Entry(NamedTuple):
    """One member, as the manifest lists it."""

    name: str
    case: str
    labels: dict[str, str]  # by axis
    kind: Literal["real", "mock", "injected", "negative"]
    realization: int | None
    digest: str  # of its settings and files


class Manifest(NamedTuple):
    config: dict[str, Any]  # as it was written, with the overrides
    folder: str  # that the config's paths are relative to
    entries: list[Entry]


class Known(NamedTuple):
    """What a mock holds, or what was injected."""

    catalog: Catalog
    amplitudes: dict[str, float]  # by the fit's label, in the store's unit
    maps: dict[str, Floats]  # named like PSW_CIRRUS
    temperature: float = np.nan  # a cluster's, in keV


class CampaignFolder:
    def __init__(self, location: Location) -> None:
        self.files = files_at(location)
        self.location = self.files.location
        self._lease: lease.Lease | None = None

    def exists(self) -> bool:
        return self._read(MANIFEST) is not None

    def manifest(self) -> Manifest:
        if (record := self._read_json(MANIFEST)) is None:
            raise InputError(f"there is no campaign at {self.location}; `pcatde report` takes a single run")
        if record.get("format") == 1:  # it knew only the ideal model, and no negated maps
            record["config"]["model"] = {"ideal": True}
            if "inject" in record["config"]:
                record["config"]["inject"]["negative"] = False
        elif record.get("format") != FORMAT:
            raise InputError(f"{self.location} comes from another version of pcatde-dist")
        return Manifest(record["config"], record["folder"], [Entry(**each) for each in record["members"]])

    def write_manifest(self, manifest: Manifest) -> None:
        members = [entry._asdict() for entry in manifest.entries]
        record = {"format": FORMAT, "config": manifest.config, "folder": manifest.folder, "members": members}
        self._write(MANIFEST, json.dumps(record, indent=1).encode())

    def failures(self) -> dict[str, str]:
        """The causes, by member, in the latest invocation."""
        return self._read_json(FAILURES) or {}

    def write_failures(self, failures: Mapping[str, str]) -> None:
        self._write(FAILURES, json.dumps(failures, indent=1).encode())

    def member_location(self, name: str) -> str:
        return f"{self.location}/members/{name}.zarr"

    def store(self, name: str, verify: bool = False) -> Store | None:
        """None for a member that has not begun."""
        location = self.member_location(name)
        with self._plain_errors("read"):
            snapshot = Snapshot.latest(files_at(location))
        return open_store(location, verify) if snapshot and "checkpoint" in snapshot.documents else None

    def known(self, name: str) -> Known:
        if (content := self._read(key := f"truth/{name}.fits")) is None:
            raise InputError(f"{self.location}/{key} is missing")
        with fits.open(io.BytesIO(content)) as hdus:
            sources = hdus["CATALOG"].data
            return Known(
                Catalog.of_table(sources, [name for name in sources.names if name.startswith("flux_")]),
                {str(label): float(value) for label, value in hdus["AMPLITUDES"].data},
                {hdu.name: np.array(hdu.data, float) for hdu in hdus[3:]},
                float(hdus[0].header.get("TEMP_KEV", np.nan)),
            )

    def write_known(
        self,
        name: str,
        sources: Table,
        amplitudes: Mapping[str, float],
        maps: list[fits.ImageHDU],
        temperature: float | None = None,
    ) -> None:
        labels, values = np.array(list(amplitudes), str), np.array(list(amplitudes.values()), float)
        tables = {"CATALOG": sources, "AMPLITUDES": Table({"template": labels, "amplitude": values})}
        hdus = [fits.BinTableHDU(table, name=title) for title, table in tables.items()]
        primary = fits.PrimaryHDU(header=fits.Header({"TEMP_KEV": temperature} if temperature else {}))
        fits.HDUList([primary, *hdus, *maps]).writeto(content := io.BytesIO())
        self._write(f"truth/{name}.fits", content.getvalue())

    def require_vacant_or_ours(self) -> None:
        with self._plain_errors("read"):
            if not self.exists() and set(self.files.names()) - {lease.FOLDER}:
                raise InputError(f"{self.location} exists and is not a campaign; it was left as it is")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps out a second coordinator. Only inside it can the folder's own files be written."""
        with self._plain_errors("write"):
            self._lease = lease.Lease(self.files)
        try:
            yield
        finally:
            self._lease.release()

    def _read_json(self, key: str) -> dict[str, Any] | None:
        try:
            return None if (content := self._read(key)) is None else dict(json.loads(content))
        except (ValueError, TypeError):
            raise InputError(f"{self.location}/{key} is damaged") from None

    def _read(self, key: str) -> bytes | None:
        with self._plain_errors("read"):
            return self.files.read(key)

    def _write(self, key: str, content: bytes) -> None:
        assert self._lease is not None
        with self._plain_errors("write"):
            self._lease.write({key: content})

    @contextmanager
    def _plain_errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot {verb} {self.location}: {error.strerror or error}") from error
