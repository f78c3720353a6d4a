"""The workspace folder: where things lie in it, what it remembers, and its lock."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sslsdata.error_log import LOG_NAME, current_log
from sslsdata.errors import UsageError
from sslsdata.store.files import remove_partials, write_text
from sslsdata.store.record import RECORD_VERSION, Record, from_document, to_document

# Finished work that is no longer wanted waits here, in the same layout, until it is wanted again or cleaned away.
SPARE = "spare"
OWN_NAMES = (
    *("pieces.parquet", "pairs.parquet", "rejected.parquet", "corrections.parquet", "signs.parquet", "report.html"),
    *("recordings.parquet", "verdicts.parquet", "trust.json", "sample.parquet", "samples"),
    *("features", "embeddings", "tokens", "clips", "checkpoints", "report", "cache", SPARE, LOG_NAME),
)


@dataclass(frozen=True)
class Workspace:
    """`root` is absolute, so that workers on other machines find it."""

    root: Path

    @classmethod
    def at(cls, path: str | Path) -> "Workspace":
        return cls(Path(path).expanduser().resolve())

    @property
    def exists(self) -> bool:
        return self._record_path.is_file()

    def shown(self, name: str | Path = "") -> str:
        """A path of the workspace as a message should give it."""
        path, here = self.root / name, Path.cwd()
        return str(path.relative_to(here) if path.is_relative_to(here) else path)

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
    def record(self) -> Record:
        """Read afresh each time, since another process may hold the lock."""
        if not self.exists:
            return Record()
        try:
            document = json.loads(self._record_path.read_bytes())
            if not isinstance(document, dict) or document.get("sslsdata") != "workspace":
                if self._has_own_pieces():
                    raise ValueError("it does not say that this is a workspace")
                raise UsageError(f"{self._record_path} was not written by sslsdata. Name another folder with -w.")
            require_known_version(document.get("format_version"), RECORD_VERSION, self._record_path)
            return from_document(document, self.root)
        except ValueError as error:
            raise UsageError(
                f"{self._record_path} is damaged ({error}). Delete it, and repeat the `sslsdata segment-corpus VIDEOS` "
                "or `sslsdata build-benchmark` that started the workspace, with its options. All finished work is "
                "reused. Repeat `extract-features` and `train` too, if you ran them, so that they are remembered."
            ) from None

    def remember(self, **changes: Any) -> None:
        """Sets fields of the `record`."""
        document = to_document(replace(self.record, **changes), self.root)
        write_text(self._record_path, json.dumps(document, indent=2) + "\n")

    @contextmanager
    def locked(self, *, create: bool = False) -> Iterator["Workspace"]:
        """Holds the workspace for one run. The system frees the lock when the process ends, however it ends."""
        from filelock import FileLock, Timeout

        if not create:
            self.require()
        elif not self.exists:
            self._require_free()
        self.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.root / ".lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise UsageError(
                f"The workspace {self.shown()} is in use by another run. Wait for it, or name another with -w."
            ) from None
        outer_log = current_log.set(self.root / LOG_NAME)
        try:
            self.remember()  # Starts a new record, and brings an old one up to date.
            remove_partials(self.root)
            yield self
        finally:
            current_log.reset(outer_log)
            lock.release()

    @property
    def _record_path(self) -> Path:
        return self.root / "workspace.json"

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
