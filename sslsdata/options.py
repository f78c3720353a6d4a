"""An option is declared once, as a field of a subclass of `Options`.

The command line, pipeline files, the Python API, workspace.json and keys all read that declaration. A module that
declares options must not import torch, since --help loads it.
"""

import inspect
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, cast, get_args, get_origin

import msgspec

from sslsdata.errors import UsageError

# --help lists a command's options under these, in this order.
HEADINGS = COMMON, CAPTIONS, EVIDENCE, FOOTAGE, DECODING, MACHINES = (
    "Options",
    "Reading captions",
    "Evidence",
    "Splits and provenance",
    "Decoding",
    "Where it runs",
)
NONE = "none"
Function = TypeVar("Function", bound=Callable[..., Any])
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}


def option(default: Any, help: str = "", **details: Any) -> Any:
    """A field of `Options`, with the `details` that `Option` lists. A default of MISSING makes it required."""
    return field(default=default, metadata={"help": help, **details})


@dataclass(frozen=True)
class Option:
    """`choices` may be a table whose rows name the `options` that apply to them: other rows then refuse those.

    An option that is not `keyed` changes no stored result. `flag` is its spelling, where that is not its name.

    A `remembered` option holds until it is given again, and `none` clears it. One that `adds` keeps its earlier values
    too. One that `may_be_path` is text, which is taken for a path unless its `metavar` lists it or it names no file.
    """

    name: str
    annotation: Any
    default: Any
    help: str
    choices: Collection[str] = ()
    least: float | None = None
    most: float | None = None
    metavar: str | None = None
    flag: str | None = None
    argument: bool = False
    keyed: bool = True
    remembered: bool = False
    adds: bool = False
    may_be_path: bool = False
    heading: str = COMMON
    # `declared` fills these in from a table of choices.
    chooser: str = ""
    only_for: tuple[str, ...] = ()

    @property
    def spelling(self) -> str:
        return self.flag or self.name.replace("_", "-")

    @property
    def is_repeatable(self) -> bool:
        return get_origin(self.annotation) is tuple

    @property
    def is_off_by_default(self) -> bool:
        return self.default is None or self.default is False or self.default == ()

    @property
    def kind(self) -> type:
        """The type of one value: the T of `T | None` or of `tuple[T, ...]`."""
        return next(iter(get_args(self.annotation)), self.annotation)

    @property
    def limits(self) -> str:
        if self.most is None:
            return "" if self.least is None else f"at least {self.least}"
        return f"from {self.least} to {self.most}"

    @property
    def keywords(self) -> list[str]:
        return (self.metavar or "").split("|")

    def following(self, held: Any, given: Any) -> Any:
        """The value of a remembered option after `given`, where it was `held` before."""
        if not self.is_repeatable:
            return self.default if str(given) == NONE and NONE not in self.keywords else given
        values = list(held) if self.adds else []
        for value in given if isinstance(given, list | tuple) else [given]:
            values = [] if str(value) == NONE else [*values, value]
        return tuple(values)

    def absolute(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(dict.fromkeys(map(self.absolute, value)))
        if isinstance(value, Path):
            # A linked video keeps its own name and the captions beside the link.
            return value.parent.resolve() / value.name if value.is_file() else value.resolve()
        is_path = self.may_be_path and value and value not in self.keywords and Path(value).expanduser().exists()
        return str(self.absolute(Path(value).expanduser())) if is_path else value

    def checked(self, value: Any) -> Any:
        if value is None and isinstance(self.annotation, UnionType):
            return None
        if self.is_repeatable:
            return tuple(map(self._checked_one, value if isinstance(value, list | tuple) else [value]))
        return self._checked_one(value)

    def _checked_one(self, value: Any) -> Any:
        kind: Any = Literal[tuple(self.choices)] if self.choices else str if self.kind is Path else self.kind
        if kind in (int, float):
            most = self.most if self.most is not None or kind is int else sys.float_info.max
            kind = Annotated[kind, msgspec.Meta(ge=self.least, le=most)]
        # Python's callers pass paths for text, and numpy's numbers.
        plain = value.__fspath__() if isinstance(value, PathLike) else getattr(value, "tolist", lambda: value)()
        try:
            converted = msgspec.convert(plain, kind)
        except msgspec.ValidationError:
            wanted = f"one of {', '.join(self.choices)}" if self.choices else _KINDS[self.kind]
            name = self.spelling if self.argument else f"--{self.spelling}"
            raise UsageError(f"{name} is {plain!r}, but must be {wanted}{self.limits and ', '}{self.limits}.") from None
        return Path(converted).expanduser() if self.kind is Path else converted


class Options:
    """The base of frozen dataclasses of options, which are checked as they are made."""

    # False where a command takes remembered options for one run only.
    remembers: ClassVar[bool] = True

    def __post_init__(self) -> None:
        options = declared(type(self))
        vars(self).update({each.name: each.checked(getattr(self, each.name)) for each in options})
        for each in (each for each in options if each.chooser and getattr(self, each.name) != each.default):
            if (chosen := getattr(self, each.chooser)) not in each.only_for:
                flag = f"no-{each.spelling}" if getattr(self, each.name) is False else each.spelling
                raise UsageError(f"--{flag} does not apply to {chosen}. It is for: {', '.join(each.only_for)}.")
        self.check()

    def check(self) -> None:
        """Raises UsageError for values that cannot go together. It reads no file."""

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        return {each.name: given[each.name] for each in declared(cls) if each.name in given}

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From its own share of the options that a user gave."""
        if missing := [each for each in declared(cls) if each.default is MISSING and each.name not in given]:
            raise UsageError(f"the key {missing[0].spelling} is missing.")
        return cls(**cls.among(given))

    @classmethod
    def following(cls, before: "Options | None", given: Mapping[str, Any]) -> Self:
        """From the options that a user gave and the remembered ones of `before`, with absolute paths."""
        values = {name: value for name, value in cls.among(given).items() if value is not None}
        for each in declared(cls):
            if each.remembered:
                held = getattr(before, each.name, each.default)
                values[each.name] = each.following(held, values[each.name]) if each.name in values else held
        return cls.of(values).absolute()

    def absolute(self) -> Self:
        """With paths that work from any folder."""
        return type(self)(**{each.name: each.absolute(getattr(self, each.name)) for each in declared(type(self))})

    def paths(self) -> dict[str, Path]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Path)}

    def as_typed(self) -> dict[str, str]:
        """By name, each option that is not at its default, as the command line spells it."""
        typed = {}
        for each in declared(type(self)):
            if not each.argument and (value := getattr(self, each.name)) not in (each.default, NONE):
                flag = f"--{'no-' * (value is False)}{each.spelling}"
                values = sorted(set(value)) if each.is_repeatable else [value]
                typed[each.name] = " ".join(flag if isinstance(one, bool) else f"{flag} {one}" for one in values)
        return typed

    def for_key(self) -> dict[str, Any]:
        """What decides the result. An option that is off counts for nothing, so adding one computes nothing again."""
        values = ((each, getattr(self, each.name)) for each in declared(type(self)) if each.keyed)
        return {each.name: value for each, value in values if value != each.default or not each.is_off_by_default}


def declared(cls: Any) -> list[Option]:
    options = {each.name: Option(each.name, each.type, each.default, **each.metadata) for each in fields(cls)}
    for chooser in [each for each in options.values() if isinstance(each.choices, Mapping)]:
        for choice, row in cast(Mapping[str, Any], chooser.choices).items():
            for name in row.options:
                options[name] = replace(options[name], chooser=chooser.name, only_for=(*options[name].only_for, choice))
    return [each if cls.remembers else replace(each, remembered=False) for each in options.values()]


def describe_remembered(*options: Options) -> tuple[str, ...]:
    """A line that lists the remembered options in force, or nothing if there are none."""
    names = [(own.as_typed(), each.name) for own in options for each in declared(type(own)) if each.remembered]
    typed = [words[name] for words, name in names if name in words]
    return (f"Remembered options: {' '.join(typed)}",) if typed else ()


def by_name(table: Mapping[str, Any], *classes: type[Options]) -> dict[str, Any]:
    """The options that a file or a caller gave, under their fields' names. They may be spelt with - or _.

    A value of None counts as not given.
    """
    options = [each for cls in classes for each in declared(cls)]
    names = {spelling: each.name for each in options for spelling in (each.spelling, each.name.replace("_", "-"))}
    require_known(table, list(dict.fromkeys(each.spelling for each in options)), names)
    return {names[written.replace("_", "-")]: value for written, value in table.items() if value is not None}


def with_keywords(*classes: type[Options]) -> Callable[[Function], Function]:
    """Shows the classes' options in the signature of a function that takes them as `**options`."""

    def decorate(function: Function) -> Function:
        own = inspect.signature(function)
        parameters = {name: each for name, each in own.parameters.items() if each.kind is not each.VAR_KEYWORD}
        for each in (each for cls in classes for each in declared(cls) if not each.argument):
            name, kind = each.spelling.replace("-", "_"), inspect.Parameter.KEYWORD_ONLY
            parameters.setdefault(name, inspect.Parameter(name, kind, default=each.default, annotation=each.annotation))
        function.__signature__ = own.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
        return function

    return decorate


def require_known(table: Mapping[str, Any], keys: list[str], aliases: Collection[str] = ()) -> None:
    for written in table:
        if written.replace("_", "-") not in (*keys, *aliases):
            hint = "".join(f" Did you mean {close}?" for close in get_close_matches(written, keys, n=1))
            raise UsageError(f"unknown key {written!r}.{hint} The keys are: {', '.join(keys)}.")
