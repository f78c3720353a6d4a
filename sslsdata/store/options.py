"""Dataclasses of options, to and from the tables of a TOML or JSON file."""

from collections.abc import Mapping
from dataclasses import MISSING, asdict, fields, is_dataclass
from difflib import get_close_matches
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from sslsdata.errors import UsageError

Options = TypeVar("Options")

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}


def from_table(cls: type[Options], table: Mapping[str, Any], where: str) -> Options:
    """An unknown key, a missing one or a value of the wrong kind is an error. Keys may be spelt with - or _."""
    types = get_type_hints(cls)
    known = {field.name: field for field in fields(cls)}  # type: ignore[arg-type]
    values = {}
    for written, value in table.items():
        name = written.replace("-", "_")
        if name not in known:
            allowed = [name.replace("_", "-") for name in known]
            hint = "".join(f" Did you mean {close}?" for close in get_close_matches(written, allowed, n=1))
            raise UsageError(f"{where}: unknown key {written!r}.{hint} The keys are: {', '.join(allowed)}.")
        values[name] = _convert(value, types[name], f"{where}: {written}")
    for name, field in known.items():
        if name not in values and field.default is MISSING and field.default_factory is MISSING:
            raise UsageError(f"{where}: the key {name.replace('_', '-')} is missing.")
    return cls(**values)


def to_table(options: Any) -> dict[str, Any]:
    def plain(items: list[tuple[str, Any]]) -> dict[str, Any]:
        return {name: str(value) if isinstance(value, Path) else value for name, value in items}

    return asdict(options, dict_factory=plain)


def _convert(value: Any, kind: Any, where: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (inner,) = (argument for argument in arguments if argument is not NoneType)
        return None if value is None else _convert(value, inner, where)
    if origin is Literal and value in arguments:
        return value
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(_convert(item, arguments[0], where) for item in value)
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, Mapping):
        return from_table(kind, value, where)
    if kind is Path and isinstance(value, str):
        return Path(value).expanduser()
    if type(value) is kind or (kind is float and type(value) is int):
        return kind(value)
    wanted = (
        f"one of {', '.join(arguments)}" if origin is Literal else _KINDS.get(kind, "a list" if origin else "a table")
    )
    raise UsageError(f"{where} is {value!r}, but must be {wanted}.")
