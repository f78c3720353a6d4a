"""A network is stored as one safetensors file. Its metadata holds JSON that says what the weights need and mean."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from sslsdata.errors import UsageError

Loaded = TypeVar("Loaded")


@dataclass(frozen=True)
class NetworkFile:
    """One kind of such file. `key` names its JSON in the metadata, and `command` is what writes one."""

    title: str
    key: str
    version: int
    command: str

    def to_bytes(self, network: nn.Module, description: dict[str, Any]) -> bytes:
        tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
        return save(tensors, {self.key: json.dumps({"format_version": self.version, **description})})

    def describe(self, path: Path) -> dict[str, Any] | None:
        """The JSON, or None for any other file."""
        try:
            with safe_open(path, "pt") as file:
                return dict(json.loads((file.metadata() or {})[self.key]))
        except (SafetensorError, OSError, KeyError, TypeError, ValueError):
            return None

    def load(self, path: Path, build: Callable[[dict[str, Any], str], Loaded]) -> Loaded:
        """`build` gets the JSON and the file's digest. The weights then go into the `network` of what it gives."""
        if (description := self.describe(path)) is None:
            raise UsageError(f"{path} is not an sslsdata {self.title}, or is cut short. `{self.command}` writes one.")
        if (version := description.get("format_version")) != self.version:
            raise UsageError(
                f"{path} is a {self.title} of format {version}, and this sslsdata reads format {self.version}. "
                f"Use the version that wrote it, or run `{self.command}` again."
            )
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        try:
            loaded: Any = build(description, digest)
            loaded.network.eval().load_state_dict(load_file(path))
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise UsageError(f"The {self.title} {path} is damaged ({error!r}). Run `{self.command}` again.") from error
        return loaded
