"""Where a store's bytes live: a folder or an S3 prefix. A change is durable when its call returns."""

import errno
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol, TypeVar

from pcatde_dist.errors import InputError

Location = str | os.PathLike[str]
Answer = TypeVar("Answer")
PARALLEL_REQUESTS = 16


class Files(Protocol):
    location: str
    move_lag: float  # seconds for which a move that has begun may outlast the deletion of its source

    def read(self, key: str) -> bytes | None: ...

    def write(self, key: str, content: bytes) -> None:
        """A file that nobody reads yet, since this need not be atomic."""

    def create(self, key: str, content: bytes) -> bool:
        """Write only if the key is new, and say whether it was."""

    def move(self, source: str, key: str) -> None:
        """Atomic, and an OSError if the source is gone. The source may stay, for the caller to delete."""

    def delete(self, *keys: str) -> None: ...

    def names(self, folder: str = "") -> list[str]: ...


def in_parallel(request: Callable[..., Answer], *arguments: Iterable[Any]) -> list[Answer]:
    """Like `map`. On S3 and on network file systems, most of a request is spent waiting."""
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        return list(pool.map(request, *arguments))


def files_at(location: Location) -> Files:
    location = os.fspath(location)
    if location.startswith("s3://"):
        try:
            from pcatde_dist.store.bucket import Bucket
        except ModuleNotFoundError as error:
            raise InputError(
                f"{location}: S3 stores need the s3 extra; `pip install obstore` adds it"
            ) from error
        return Bucket(location)
    if "://" in location:
        raise InputError(f"{location}: a store is a folder or an s3:// address")
    return Folder(Path(location).expanduser().absolute())


class Folder:
    move_lag = 0.0

    def __init__(self, root: Path) -> None:
        self.root, self.location = root, str(root)

    def read(self, key: str) -> bytes | None:
        try:
            return (self.root / key).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, key: str, content: bytes) -> None:
        path = self.root / key
        _make_folder(path.parent)
        with path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def create(self, key: str, content: bytes) -> bool:
        _make_folder((self.root / key).parent)  # a file in its place must not pass for a rival's key
        try:
            self.write(key, content)
        except FileExistsError:
            return False
        return True

    def move(self, source: str, key: str) -> None:
        path = self.root / key
        _make_folder(path.parent)
        (self.root / source).replace(path)
        _sync_folder(path.parent)

    def delete(self, *keys: str) -> None:
        for key in keys:
            (self.root / key).unlink(missing_ok=True)

    def names(self, folder: str = "") -> list[str]:
        try:
            return [path.name for path in (self.root / folder).iterdir()]
        except FileNotFoundError:
            return []


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(exist_ok=True)
        _sync_folder(path.parent)


def _sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)
