"""The workspace folder: where things lie in it, what it remembers, and its lock."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sslsdata.errors import UsageError
from sslsdata.store.files import remove_partials, write_text
from sslsdata.store.options import Options, from_table, to_table

FORMAT_VERSION = 1
OWN_NAMES = (
    *("pieces.parquet", "pairs.parquet", "rejected.parquet", "corrections.parquet", "signs.parquet", "report.html"),
    *("features", "embeddings", "tokens", "clips", "checkpoints", "report", "cache"),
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
        return self._settings_path.is_file()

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

    def recall(self, name: str, cls: type[Options]) -> Options | None:
        """What was last remembered under this name: a dataclass of options, or a string."""
        value = self._read_settings().get(name)
        return from_table(cls, value, f"{self._settings_path}: {name}") if isinstance(value, dict) else value

    def remember(self, name: str, value: object) -> None:
        stored = value if value is None or isinstance(value, str) else to_table(value)
        write_text(self._settings_path, json.dumps(self._read_settings() | {name: stored}, indent=2) + "\n")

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
        try:
            remove_partials(self.root)
            if not self._read_settings().get("sslsdata"):
                self.remember("sslsdata", "workspace")
            yield self
        finally:
            lock.release()

    @property
    def _settings_path(self) -> Path:
        return self.root / "workspace.json"

    def _require_free(self) -> None:
        if self.root.is_file():
            raise UsageError(f"{self.shown()} is a file. Name a folder with -w.")
        if taken := [name for name in OWN_NAMES if (self.root / name).exists()]:
            raise UsageError(
                f"{self.shown()} is not a workspace, and already holds {', '.join(taken)}, which a run would replace. "
                "Name a new folder with -w."
            )

    def _read_settings(self) -> dict[str, Any]:
        if not self.exists:
            return {"format_version": FORMAT_VERSION}
        try:
            settings = json.loads(self._settings_path.read_bytes())
        except ValueError as error:
            raise UsageError(f"{self._settings_path} is damaged: {error}.") from None
        if not isinstance(settings, dict) or settings.get("sslsdata") != "workspace":
            raise UsageError(f"{self._settings_path} was not written by sslsdata. Name another folder with -w.")
        require_known_version(settings.get("format_version"), self._settings_path)
        return settings


def require_known_version(version: object, path: Path) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise UsageError(
            f"{path} has format version {version}, and this release reads version {FORMAT_VERSION}. "
            "Upgrade sslsdata if a later release wrote it."
        )
