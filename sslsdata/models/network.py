"""Any of the models behind one interface, and the file in which a network is stored."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from sslsdata.errors import UsageError
from sslsdata.models.architecture import Architecture
from sslsdata.models.baselines import FACT, TCN, ASFormer, DiffAct, MultiStageTCN
from sslsdata.models.layers import Batch, Prediction, Standardise, Text, Words
from sslsdata.models.signbd import MatchHead, SignBD

_TRUNKS = {
    "signbd": SignBD,
    "tcn": TCN,
    "ms-tcn": MultiStageTCN,
    "ms-tcn++": MultiStageTCN,
    "asformer-mlp": ASFormer,
    "asformer-conv": ASFormer,
    "fact": FACT,
    "diffact": DiffAct,
}


class Network(nn.Module):
    """Standardises a `Batch`, and runs the model that the architecture names.

    `trained_on` has a line for each corpus that the weights have learnt from, the earliest first.
    """

    rates: Tensor
    trained_on: tuple[str, ...] = ()

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.standard_steps = Standardise(architecture.feature_dimensions)
        self.standard_tokens = Standardise(architecture.text_dimensions)
        sizes = architecture.feature_dimensions, architecture.text_dimensions, architecture.width, architecture.stride
        self.match = MatchHead(*sizes, architecture.dropout) if architecture.match_head else None
        inputs = architecture.width if self.match else architecture.feature_dimensions
        self.trunk = _TRUNKS[architecture.model](architecture, inputs)
        # The shares of training steps that are boundary, start, end and pause: the priors of the four outputs.
        self.register_buffer("rates", torch.full((4,), 0.5))

    @property
    def device(self) -> torch.device:
        return self.rates.device

    def forward(self, batch: Batch) -> Prediction:
        batch = replace(batch, steps=self.standard_steps(batch.steps), text=batch.text and self._standard(batch.text))
        vectors = None
        if self.match:
            vectors = self.match.steps(batch.steps, batch.mask)
            # These vectors learn from every word, and not only from the edges, so the trunk reads them too.
            batch = replace(batch, steps=vectors * self.architecture.width**0.5)
        prediction = self.trunk(batch)
        words = self.match.words(batch.text) if self.match and batch.text else None
        return replace(prediction, step_vectors=vectors, words=words)

    def words(self, text: Text) -> Words:
        assert self.match
        return self.match.words(self._standard(text))

    def _standard(self, text: Text) -> Text:
        return replace(text, vectors=self.standard_tokens(text.vectors))


Loaded = TypeVar("Loaded")


@dataclass(frozen=True)
class NetworkFile:
    """One kind of safetensors file. `key` names the JSON in its metadata, and `command` is what writes one."""

    title: str
    key: str
    version: int
    command: str

    def to_bytes(self, network: nn.Module, description: dict[str, Any]) -> bytes:
        tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
        trained_on = getattr(network, "trained_on", ())
        description = {"format_version": self.version, **description, "trained_on": trained_on}
        return save(tensors, {self.key: json.dumps(description)})

    def describe(self, path: Path) -> dict[str, Any] | None:
        """Return the JSON, or None for any other file."""
        try:
            with safe_open(path, "pt") as file:
                return dict(json.loads((file.metadata() or {})[self.key]))
        except (SafetensorError, OSError, KeyError, TypeError, ValueError):
            return None

    def require_free(self, out: str | None) -> None:
        """Raise UsageError unless --out names a new file or one of this kind."""
        if out and (path := Path(out).expanduser()).exists() and self.describe(path) is None:
            raise UsageError(f"--out {path} is not a {self.title}, so it is not replaced. Name a new file.")
        if out and (blocking := next((parent for parent in path.parents if parent.is_file()), None)):
            raise UsageError(f"--out {path} cannot be written, because {blocking} is a file.")

    def load(self, path: Path, build: Callable[[dict[str, Any], str], Loaded], device: str) -> Loaded:
        """Return what `build` makes of the JSON and the file's digest, with the weights loaded into its `network`."""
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
            loaded.network.trained_on = tuple(description.get("trained_on", ()))
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise UsageError(f"The {self.title} {path} is damaged ({error!r}). Run `{self.command}` again.") from error
        loaded.network.to(device)
        return loaded
