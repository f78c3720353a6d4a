"""The files that hold trained networks, and the checkpoint: a network with all that is needed to score with it."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import nn

from sslsdata.alignment.labels import LabelScheme
from sslsdata.alignment.prior import Prior
from sslsdata.errors import UsageError, from_the_hub
from sslsdata.models.architecture import Architecture
from sslsdata.models.network import Network
from sslsdata.records import FeatureSpec

FILE_IN_FOLDER = "model.safetensors"
_HUB_ID = re.compile(r"\w[\w.-]*/[\w-]+(\.\d[\w-]*)*")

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
        description = {"format_version": self.version, **description, "trained_on": network.trained_on}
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
        try:
            loaded: Any = build(description, hashlib.sha256(data := path.read_bytes()).hexdigest())
            loaded.network.eval().load_state_dict(load(data))
            loaded.network.trained_on = tuple(description.get("trained_on", ()))
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise UsageError(f"The {self.title} {path} is damaged ({error!r}). Run `{self.command}` again.") from error
        loaded.network.to(device)
        return loaded


CHECKPOINT_FILE = NetworkFile("checkpoint", "sslsdata", 1, "sslsdata train")


@dataclass(frozen=True)
class EvidenceWeights:
    """How far the aligner trusts each kind of evidence. Neighbouring steps repeat each other, so all are below 1."""

    edge: float = 0.5
    pause: float = 0.3
    match: float = 0.35
    order: float = 0.35


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """`window_frames` is the longest stretch that the network scores at once. `digest` is empty until it is saved.

    A model that was trained without labels `adds_to_builtin`: it learnt beside the other evidence, and is judged so.
    """

    network: Network
    features: FeatureSpec
    text_model: str | None
    label_scheme: LabelScheme
    prior: Prior
    window_frames: int
    weights: EvidenceWeights = EvidenceWeights()
    adds_to_builtin: bool = False
    digest: str = ""

    @property
    def is_silent(self) -> bool:
        """True of a model that learnt too little to be trusted at all."""
        return not any(asdict(self.weights).values())


def checkpoint_bytes(checkpoint: Checkpoint) -> bytes:
    description = {
        "architecture": asdict(checkpoint.network.architecture),
        "features": asdict(checkpoint.features),
        "text_model": checkpoint.text_model,
        "label_scheme": str(checkpoint.label_scheme),
        "prior": asdict(checkpoint.prior),
        "window_frames": checkpoint.window_frames,
        "weights": asdict(checkpoint.weights),
        "adds_to_builtin": checkpoint.adds_to_builtin,
        "seen": checkpoint.network.seen,
    }
    return CHECKPOINT_FILE.to_bytes(checkpoint.network, description)


def _find_checkpoint(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        path /= FILE_IN_FOLDER
    if path.is_file():
        return path
    if path.parent.exists() or not _HUB_ID.fullmatch(str(source)):
        raise UsageError(f"There is no checkpoint at {path}. `sslsdata train` writes one.")
    from huggingface_hub import hf_hub_download

    with from_the_hub(f"{source} is neither a file here nor a model on the hub that holds {FILE_IN_FOLDER}."):
        return Path(hf_hub_download(str(source), FILE_IN_FOLDER))


def load_checkpoint(source: str | Path, device: str = "cpu") -> Checkpoint:
    """`source` is a file, a folder that holds model.safetensors, or the id of such a folder on the model hub."""

    def build(description: dict[str, Any], digest: str) -> Checkpoint:
        network = Network(Architecture(**description["architecture"]))
        network.seen = tuple(description.get("seen", ()))
        return Checkpoint(
            network=network,
            features=FeatureSpec(**description["features"]),
            text_model=description["text_model"],
            label_scheme=LabelScheme.parse(description["label_scheme"]),
            prior=msgspec.convert({name: description["prior"][name] for name in Prior.__annotations__}, Prior),
            window_frames=description["window_frames"],
            weights=EvidenceWeights(**description["weights"]),
            adds_to_builtin=description["adds_to_builtin"],
            digest=digest,
        )

    return CHECKPOINT_FILE.load(_find_checkpoint(source), build, device)
