"""Writing a result without losing a file.

Each writer puts `BLANK_SEAL` where its format keeps a remark, and the file's checksum then fills it in. So
a file is known to be ours, and unchanged, from its own bytes. CSV has no such place, and is never known.
"""

import hashlib
import mmap
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pcatde_dist.errors import InputError

_PREFIX, _DIGITS = b"pcatde-dist seal ", 16
BLANK_SEAL = _PREFIX.decode() + "0" * _DIGITS
OVERWRITE_ADVICE = "Choose another name, or give --overwrite to replace it"


def require_replaceable(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    with plain_write_errors(path):
        if overwrite or not path.is_file() or not path.stat().st_size:
            return
        # An input that has moved, as it does with its folder, can only be known by its name.
        if any(
            path.samefile(each) if os.access(each, os.F_OK) else path.name == each.name for each in inputs
        ):
            raise InputError(f"{path} is an input of this run. {OVERWRITE_ADVICE}")
        with _mapped(path) as content:
            if (seal := _seal(content)) and content[seal[0] : seal[0] + len(seal[1])] == seal[1]:
                return
    raise InputError(
        f"{path} exists, and pcatde cannot tell that it is its own, unchanged. {OVERWRITE_ADVICE}"
    )


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """A scratch file that becomes `path` once it is whole, so a failure leaves the old file as it was."""
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    with plain_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with _mapped(scratch) as content:
                seal = _seal(content)
            if seal:
                with scratch.open("r+b") as file:
                    file.seek(seal[0])
                    file.write(seal[1])
            require_replaceable(path, overwrite)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def plain_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _seal(content: mmap.mmap) -> tuple[int, bytes] | None:
    """Where the seal's digits begin, and the bytes that belong there."""
    if (found := content.find(_PREFIX)) < 0:
        return None
    start, is_png = found + len(_PREFIX), content[:4] == b"\x89PNG"
    with memoryview(content) as view:
        digest = hashlib.sha256(view[:start])
        digest.update(view[start + _DIGITS + 4 * is_png :])
    digits = digest.hexdigest()[:_DIGITS].encode()
    if is_png:  # the chunk that holds the seal ends in a checksum of its own
        digits += zlib.crc32(content[content.rfind(b"tEXt", 0, start) : start] + digits).to_bytes(4)
    return start, digits


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content
