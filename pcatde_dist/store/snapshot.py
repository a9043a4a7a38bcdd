"""One commit of a store, as the mapping that Zarr reads and writes.

All metadata comes from the root document and stays in memory, so a reader keeps seeing one commit while
a writer goes on. Writes are held back until `publish`, where the one write of the root is the commit.
"""

import asyncio
import json
from collections.abc import Iterator, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import google_crc32c
from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import ByteRequest
from zarr.buffer import cpu
from zarr.storage import MemoryStore

from pcatde_dist.errors import InputError
from pcatde_dist.store import format_1
from pcatde_dist.store.files import Files
from pcatde_dist.store.lease import Lease

FORMAT, FORMAT_VERSION = "pcatde-dist", 2
DOCUMENT = "zarr.json"


class _ParallelStore(MemoryStore):
    """Zarr asks for many chunks at once, but on one thread, where each wait would hold up the rest."""

    _store_dict: "Snapshot"

    async def get(
        self, key: str, prototype: BufferPrototype | None = None, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        if byte_range is not None or not key.rpartition("/")[2].startswith("c"):  # not a whole chunk
            return await super().get(key, prototype, byte_range)
        with ThreadPoolExecutor(1) as thread:  # a lasting pool would hang in a forked process
            return await asyncio.wrap_future(thread.submit(self._store_dict.get, key))


class Snapshot(MutableMapping[str, Buffer]):
    def __init__(self, files: Files, root: dict[str, Any]) -> None:
        self.files, self.attributes = files, root["attributes"]
        self.documents: dict[str, Any] = root["consolidated_metadata"]["metadata"]
        for document in self.documents.values():
            document.pop("consolidated_metadata", None)

    @classmethod
    def empty(cls, files: Files) -> "Snapshot":
        return cls(files, _root({"format": FORMAT, "format_version": FORMAT_VERSION}, {}))

    @classmethod
    def latest(cls, files: Files) -> "Snapshot | None":
        """None where there is no root document."""
        if (content := files.read(DOCUMENT)) is None:
            return None
        try:
            root = json.loads(content)
            attributes = root["attributes"]
            if attributes.get("format") != FORMAT:
                raise InputError(f"{files.location} is not a pcatde store")
            if attributes["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{files.location} has store format {attributes['format_version']}, and this version "
                    f"of pcatde-dist reads formats up to {FORMAT_VERSION}; upgrade it"
                )
            snapshot = cls(files, root)
            if attributes["format_version"] == 1:
                format_1.upgrade_metadata(snapshot.attributes, snapshot.documents)
            return snapshot
        except (ValueError, KeyError, TypeError) as error:
            raise damage(files, f"{DOCUMENT} is not readable") from error

    @property
    def store(self) -> MemoryStore:
        return _ParallelStore(self, read_only=True)

    def document(self, path: str) -> bytes:
        return json.dumps(self.documents[path] if path else _root(self.attributes, self.documents)).encode()

    def chunk(self, key: str) -> bytes:
        content = self.files.read(key)
        if content is None:
            raise damage(self.files, f"{key} is missing")
        if len(content) <= 4 or google_crc32c.value(content[:-4]) != int.from_bytes(content[-4:], "little"):
            raise damage(self.files, f"{key} fails its checksum")
        return content

    def __getitem__(self, key: str) -> Buffer:
        path, _, name = key.rpartition("/")
        if name == DOCUMENT:
            return cpu.Buffer.from_bytes(self.document(path))
        if name.startswith("."):  # Zarr looks for its older format too
            raise KeyError(key)
        return cpu.Buffer.from_bytes(self.chunk(key))

    def __setitem__(self, key: str, value: Buffer) -> None:
        raise TypeError("a commit is read-only")

    def __delitem__(self, key: str) -> None:
        raise TypeError("a commit is read-only")

    def __iter__(self) -> Iterator[str]:
        return iter([DOCUMENT, *(f"{path}/{DOCUMENT}" for path in self.documents)])

    def __len__(self) -> int:
        return 1 + len(self.documents)


class Draft(Snapshot):
    """The commit that a writer is preparing."""

    def __init__(self, base: Snapshot) -> None:
        self.files, self.attributes, self.documents = base.files, base.attributes, base.documents
        self.attributes["format_version"] = FORMAT_VERSION
        self._changed = set(self.documents)  # a killed writer may have left their copies behind the root
        self._chunks: dict[str, bytes] = {}
        self._tails: dict[str, bytes] = {}  # the last commit's chunks, which the next one extends

    @property
    def store(self) -> MemoryStore:
        return MemoryStore(self)

    def chunk(self, key: str) -> bytes:
        if key.startswith("checkpoint/"):  # a slot is written afresh
            raise KeyError(key)
        if (content := self._chunks.get(key) or self._tails.get(key) or self.files.read(key)) is None:
            raise KeyError(key)
        return content

    def __getitem__(self, key: str) -> Buffer:
        """Zarr reads the root for every array that it makes, and needs none of its members."""
        if key == DOCUMENT:
            return cpu.Buffer.from_bytes(json.dumps(_root(self.attributes, {})).encode())
        return super().__getitem__(key)

    def __setitem__(self, key: str, value: Buffer) -> None:
        path, _, name = key.rpartition("/")
        if name != DOCUMENT:
            self._chunks[key] = value.to_bytes()
        elif path:
            self.documents[path] = json.loads(value.to_bytes())
            self._changed.add(path)

    def __delitem__(self, key: str) -> None:
        """Chunks are never deleted, since a reader of an earlier commit may still want them."""

    def publish(self, lease: Lease) -> None:
        # The copies are for Zarr readers that ignore consolidated metadata; never ahead of the commit.
        copies = {f"{path}/{DOCUMENT}": self.document(path) for path in self._changed}
        lease.write(self._chunks, {DOCUMENT: self.document("")}, copies)
        self._tails, self._chunks = self._chunks, {}
        self._changed.clear()


def damage(files: Files, what: str) -> InputError:
    return InputError(f"{files.location} is damaged: {what}")


def _root(attributes: dict[str, Any], documents: dict[str, Any]) -> dict[str, Any]:
    # Zarr needs the members of a group to stand together, and lists the folder of a group that names none.
    members = {
        path: document | _consolidated({}) if document["node_type"] == "group" else document
        for path, document in sorted(documents.items(), key=lambda item: (item[0].count("/"), item[0]))
    }
    return {"zarr_format": 3, "node_type": "group", "attributes": attributes} | _consolidated(members)


def _consolidated(members: dict[str, Any]) -> dict[str, Any]:
    return {"consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": members}}
