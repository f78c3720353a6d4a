"""The workspace folder: where things lie in it, what workspace.json remembers, and its lock."""

import filecmp
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from sslsdata.errors import LOG_NAME, UsageError, current_log
from sslsdata.messages import shell_words
from sslsdata.options import Options
from sslsdata.records import FeatureSpec
from sslsdata.store.files import locking, remove_partials, write_text

RECORD_VERSION = 3
_RECORD = "workspace.json"
DEMO_FOLDER = "demo-corpus"
# A path within the workspace is stored with this in place of the workspace's own, so that the two move together.
_HERE = "./"


Remembered = TypeVar("Remembered", bound=Options)


@dataclass(frozen=True)
class Record:
    """`benchmark` is the corpus as `build-benchmark` last read it, and `corpus` as any command did.

    Videos that were named one by one make one corpus, and `earlier` has the options of all but the last.
    `tables` has the digests of --splits and --provenance as they were last read.

    `imported` are the features that came with it, and `features` the last that were made or imported. `text_model`
    and `checkpoint` are absolute paths or model hub ids. `cut` is how the pairs were cut, and `tokens` how they were
    divided into signs. Read options back with `Workspace.recall`.
    """

    corpus: dict[str, Any] | None = None
    benchmark: dict[str, Any] | None = None
    earlier: tuple[dict[str, Any], ...] = ()
    tables: dict[str, str] | None = None
    imported: FeatureSpec | None = None
    features: FeatureSpec | None = None
    text_model: str | None = None
    checkpoint: str | None = None
    tagger: Path | None = None
    cut: dict[str, Any] | None = None
    tokens: dict[str, Any] | None = None


def _from_document(document: dict[str, Any], root: Path) -> Record:
    if document["format_version"] == 1:
        document = _from_version_1(document, root)
    was = Path(str(document.get("root", root)))
    absolute = _with_texts(
        document, lambda text: str(root / text) if text.startswith(_HERE) else moved(text, was, root)
    )
    for name in ("corpus", "benchmark") if document["format_version"] < 3 else ():
        # These two were split by a hash unless asked otherwise, and their models were trained so.
        if isinstance(options := absolute.get(name), dict) and options.get("corpus") in ("how2sign", "bobsl"):
            options["splits"] = options.get("splits") or "hash"
    return msgspec.convert(absolute, Record, dec_hook=lambda kind, value: kind(value))


def moved(text: str, was: Path, root: Path) -> str:
    """Where a path lies now, if it was moved or copied together with the workspace, which `was` elsewhere."""
    old = Path(text)
    if was == root or not old.is_absolute() or old.anchor != was.anchor:
        return text
    new = Path(os.path.normpath(root / os.path.relpath(old, was)))
    # A folder that holds the workspace has a counterpart wherever that goes.
    is_copied = was.exists() and was.name == root.name and not root.is_relative_to(new)
    return str(new) if new.exists() and (is_copied or not old.exists()) else text


def _from_version_1(document: dict[str, Any], root: Path) -> dict[str, Any]:
    """Version 1 has absolute paths, but for the tagger's. The workspace may have moved since they were written."""

    def own(text: str) -> str:
        old = Path(text)
        for depth in (3, 2):
            inner = Path(*old.parts[-depth:])
            new = root / inner
            if inner.parts[:1] in (("checkpoints",), (DEMO_FOLDER,)) and new.exists():
                is_same = not (old.is_absolute() and old.exists()) or filecmp.cmp(old, new, shallow=False)
                return str(new) if is_same else text
        return text

    return _with_texts(document, own)


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _with_texts(each, change) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_with_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


# Finished work that is no longer wanted waits here, in the same layout, until it is wanted again or cleaned away.
SPARE = "spare"
OWN_NAMES = (
    *("pieces.parquet", "pairs.parquet", "rejected.parquet", "corrections.parquet", "signs.parquet", "report.html"),
    *("recordings.parquet", "verdicts.parquet", "trust.json", "sample.parquet", "samples"),
    *("words.parquet", "spottings.parquet", "fingerprints", "exclusions.json", "times.json", "scored-texts"),
    *("features", "embeddings", "tokens", "clips", "checkpoints", "report", "cache", SPARE, LOG_NAME),
)


@dataclass(frozen=True)
class Workspace:
    """`root` is absolute, so that workers on other machines find it."""

    root: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "Workspace":
        return cls(Path(path).expanduser().resolve())

    @property
    def exists(self) -> bool:
        return (self.root / _RECORD).is_file()

    def shown(self, name: str | Path = "") -> str:
        """A path of the workspace as a message should give it."""
        path, here = self.root / name, Path.cwd()
        return str(path.relative_to(here) if path.is_relative_to(here) else path)

    def command(self, words: str) -> str:
        """A command on this workspace as a message should give it, so that it can be pasted."""
        return f"`sslsdata {words} -w {shell_words(self.shown())}`"

    def complete_commands(self, message: str) -> str:
        """The message, with this workspace's -w in each command that names none."""
        return re.sub(r"`sslsdata (?![^`]* -w )([^`]+)`", lambda found: self.command(found[1]), message)

    def require(self) -> None:
        if not self.exists:
            raise UsageError(
                f"{self.shown()} is not a workspace. Name one with -w, or start one with "
                "`sslsdata segment-corpus VIDEOS` or `sslsdata build-benchmark`."
            )

    @property
    def log(self) -> Path | None:
        return self.root / LOG_NAME if self.exists else None

    @property
    def format_2_fingerprints(self) -> Path:
        """They lie in cache/ until the first run of a later release."""
        old, new = self.root / "cache/fingerprints", self.root / "fingerprints/format-2"
        return old if old.is_dir() and not new.is_dir() else new

    @property
    def record(self) -> Record:
        """Read afresh each time, since another process may hold the lock."""
        if not self.exists:
            return Record()
        try:
            document = json.loads((self.root / _RECORD).read_bytes())
            if not isinstance(document, dict) or document.get("sslsdata") != "workspace":
                if self._has_own_pieces():
                    raise ValueError("it does not say that this is a workspace")
                raise UsageError(f"{self.root / _RECORD} was not written by sslsdata. Name another folder with -w.")
            require_known_version(document.get("format_version"), RECORD_VERSION, self.root / _RECORD)
            return _from_document(document, self.root)
        except (ValueError, msgspec.ValidationError) as error:
            raise self._damaged(error) from None

    def recall(self, name: str, cls: type[Remembered]) -> Remembered | None:
        """The options that this field of the `record` holds."""
        values = getattr(self.record, name)
        try:
            return None if values is None else cls.of(values)
        except UsageError as error:
            raise self._damaged(error) from None

    def _damaged(self, cause: Exception) -> UsageError:
        return UsageError(
            f"{self.root / _RECORD} is damaged ({cause}). Delete it, and repeat the `sslsdata segment-corpus VIDEOS` "
            "or `sslsdata build-benchmark` that started the workspace, with its options. All finished work is "
            "reused. Repeat `extract-features` and `train` too, if you ran them, so that they are remembered."
        )

    def remember(self, **changes: Any) -> None:
        """Sets fields of the `record`."""

        def relative(text: str) -> str:
            path = Path(text)
            return _HERE + path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else text

        stored = _with_texts(msgspec.to_builtins(replace(self.record, **changes), enc_hook=str), relative)
        document = {"sslsdata": "workspace", "format_version": RECORD_VERSION, "root": str(self.root), **stored}
        write_text(self.root / _RECORD, json.dumps(document, indent=2) + "\n")

    @contextmanager
    def locked(self, *, create: bool = False) -> Iterator["Workspace"]:
        """Holds the workspace for one run."""
        if not create:
            self.require()
        elif not self.exists:
            self._require_free()
        refusal = f"The workspace {self.shown()} is in use by another run. Wait for it, or name another with -w."
        with locking(self.root / ".lock", refusal), ExitStack() as after:
            after.callback(current_log.reset, current_log.set(self.root / LOG_NAME))
            self.remember()  # Starts a new record, and brings an old one up to date.
            if (old := self.format_2_fingerprints).parent.name == "cache":
                os.renames(old, self.root / "fingerprints/format-2")
            remove_partials(self.root)
            yield self

    def _require_free(self) -> None:
        if self.root.is_file():
            raise UsageError(f"{self.shown()} is a file. Name a folder with -w.")
        taken = [name for name in OWN_NAMES if (self.root / name).exists()]
        if taken and not self._has_own_pieces():
            raise UsageError(
                f"{self.shown()} is not a workspace, and already holds {', '.join(taken)}, which a run would replace. "
                "Name a new folder with -w."
            )

    def _has_own_pieces(self) -> bool:
        """True of a workspace that has lost its record. Its sources are noted even before pieces.parquet is written."""
        import pyarrow.parquet as pq

        with suppress(OSError, ValueError):
            return b"label_scheme" in (pq.read_schema(self.root / "pieces.parquet").metadata or {})
        return any(self.root.glob(f"cache/sources/{'[0-9a-f]' * 32}.json"))


def require_known_version(version: object, latest: int, path: Path) -> None:
    if str(version) not in map(str, range(1, latest + 1)):
        raise UsageError(
            f"{path} has format version {version}, and this release reads up to version {latest}. "
            "Upgrade sslsdata if a later release wrote it."
        )
