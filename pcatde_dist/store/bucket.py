"""A store under an S3 prefix. Credentials, region and endpoint come from the usual AWS_* variables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store

from pcatde_dist.errors import InputError

# With none of these, obstore would ask the cloud's instance metadata address, which nobody named.
CREDENTIALS = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_METADATA_ENDPOINT",),
)


class Bucket:
    move_lag = 2.0

    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/")
        if not has_credentials():
            raise InputError(f"{location}: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to use S3")
        with self._plain_errors():
            retries = {"max_retries": 10, "retry_timeout": timedelta(seconds=60)}
            self._store = S3Store.from_url(self.location, retry_config=retries)  # type: ignore[arg-type]

    def read(self, key: str) -> bytes | None:
        with self._plain_errors():
            try:
                return bytes(self._store.get(key).bytes())
            except FileNotFoundError:
                return None

    def write(self, key: str, content: bytes) -> None:
        with self._plain_errors():
            self._store.put(key, content, use_multipart=False)

    def create(self, key: str, content: bytes) -> bool:
        with self._plain_errors():
            try:
                self._store.put(key, content, mode="create")
            except AlreadyExistsError:
                return self.read(key) == content  # a retried request meets its own first attempt
        return True

    def move(self, source: str, key: str) -> None:
        with self._plain_errors():
            self._store.copy(source, key)

    def delete(self, *keys: str) -> None:
        with self._plain_errors():
            self._store.delete(keys)

    def names(self, folder: str = "") -> list[str]:
        with self._plain_errors():
            listing = self._store.list_with_delimiter(folder or None)
        paths = [*listing["common_prefixes"], *(entry["path"] for entry in listing["objects"])]
        return [path.rsplit("/", 1)[-1] for path in paths]

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            raise OSError(" ".join(str(error).split("\n\nDebug source")[0].split())) from error


def has_credentials() -> bool:
    """Whether one source of credentials is named in full; obstore passes over one that is half set."""
    return any(all(os.environ.get(name) for name in source) for source in CREDENTIALS)
