"""Results that can be computed again, one file for each key."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np

from sslsdata.alignment.evidence import Evidence, Match
from sslsdata.store.files import replacing
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True)
class Cache:
    workspace: Workspace
    kind: str

    def read(self, key: str) -> Any:
        """The JSON value stored under this key, or None."""
        try:
            # A run reads several for each video, and making a Path takes as long as the reading.
            with open(f"{self.workspace.root}/cache/{self.kind}/{key}.json", "rb", buffering=0) as file:  # noqa: PTH123
                return json.loads(file.read())
        except (FileNotFoundError, ValueError):
            return None

    def write(self, key: str, value: object) -> None:
        # Waiting for the disk would cost more than most of these results do.
        with replacing(self._path(key, ".json"), durable=False) as partial:
            partial.write_text(json.dumps(value), encoding="utf-8")

    def has_evidence(self, key: str) -> bool:
        return is_zipfile(self._path(key, ".npz"))

    def read_evidence(self, key: str) -> Evidence | None:
        """None if it is missing or damaged. The archive has a checksum for each array."""
        try:
            with ZipFile(path := self._path(key, ".npz")) as archive:
                if archive.testzip():
                    return None
            with np.load(path) as stored:
                values = {name: array if array.ndim else array.item() for name, array in stored.items()}
        except (FileNotFoundError, BadZipFile, EOFError, ValueError):
            return None
        match = {name.removeprefix("match_"): values.pop(name) for name in list(values) if name.startswith("match_")}
        return Evidence(**values, match=Match(**match) if match else None)

    def write_evidence(self, key: str, evidence: Evidence) -> None:
        values = _arrays(evidence, "") | (_arrays(evidence.match, "match_") if evidence.match else {})
        with replacing(self._path(key, ".npz")) as partial, partial.open("wb") as file:
            np.savez(file, **values)

    def _path(self, key: str, suffix: str) -> Path:
        return self.workspace.root / "cache" / self.kind / f"{key}{suffix}"


def _arrays(record: Evidence | Match, prefix: str) -> dict[str, Any]:
    values = {prefix + field.name: getattr(record, field.name) for field in fields(record) if field.name != "match"}
    return {name: value for name, value in values.items() if value is not None}
