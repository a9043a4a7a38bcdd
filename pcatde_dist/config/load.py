"""From a config file, map files or a mapping to validated settings."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from pcatde_dist.config.overrides import Overrides, apply_overrides
from pcatde_dist.config.settings import Settings
from pcatde_dist.errors import InputError

Source = str | Path | Sequence[str | Path] | Mapping[str, Any] | Settings
Model = TypeVar("Model", bound=BaseModel)

_FITS_NAME = re.compile(r".*\.(fits?|fts|fz)(\.(gz|bz2|xz|zip))?(\[.*\])?", re.IGNORECASE)
_MAX_CONFIG_BYTES = 10_000_000


def load_settings(source: Source, overrides: Overrides = ()) -> Settings:
    """`source` is a TOML file, FITS files, a mapping or Settings; each override is "KEY=VALUE"."""
    mapping, folder = load_mapping(source)
    return validate(Settings, apply_overrides(mapping, overrides), folder)


def load_mapping(source: Source) -> tuple[dict[str, Any], Path]:
    """The raw keys and values, and the folder that their paths are relative to."""
    if isinstance(source, Settings):
        return _unvalidated(source), Path.cwd()
    if isinstance(source, Mapping):
        return dict(source), Path.cwd()
    names = [str(source)] if isinstance(source, str | Path) else [str(name) for name in source]
    if names and all(_FITS_NAME.fullmatch(name) for name in names):
        return {"bands": [{"image": name} for name in names]}, Path.cwd()
    if len(names) != 1:
        raise InputError(f"give one config file, or only FITS maps; got {', '.join(names) or 'nothing'}")
    path = Path(names[0])
    return _read_toml(path), path.absolute().parent


def validate(model: type[Model], mapping: Mapping[str, Any], folder: Path | None = None) -> Model:
    """Any section or the whole, with the first fault as an InputError that names its key."""
    try:
        return model.model_validate(mapping, context={"folder": folder or Path.cwd()})
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        message = (
            fault["msg"]
            .removeprefix("Value error, ")
            .replace("Tuple", "List")
            .replace(" after validation", "")
        )
        if fault["type"] == "missing":
            message = "this key is required"
        elif fault["type"] == "tuple_type" and isinstance(fault["input"], Mapping):
            message = f"write [[{key}]], with double brackets"
        elif fault["type"] != "value_error" and isinstance(fault["input"], str | int | float):
            message += f", not {fault['input']!r}"
        raise InputError(f"{key or 'config'}: {message}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_CONFIG_BYTES:
            raise InputError(f"{path}: too large for a config; a map's name must end in .fits")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save the config as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: not valid TOML: {error}. Text and quantities go in straight quotes, and paths take /"
        ) from None


def _unvalidated(value: Any) -> Any:
    """Like a dump, but arrays stay."""
    if isinstance(value, BaseModel):
        dumped = value.model_dump(mode="json")
        return {key: dumped[key] if isinstance(item, float) else _unvalidated(item) for key, item in value}
    if isinstance(value, dict):
        return {key: _unvalidated(item) for key, item in value.items()}
    return [_unvalidated(item) for item in value] if isinstance(value, tuple) else value
