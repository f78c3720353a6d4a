"""A checkpoint is one safetensors file. Its metadata holds JSON that says what the weights need and mean."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from sslsdata.errors import UsageError
from sslsdata.models.architecture import Architecture
from sslsdata.models.network import Network
from sslsdata.records import FeatureSpec
from sslsdata.segmentation.labels import LabelScheme
from sslsdata.segmentation.prior import Prior

FORMAT_VERSION = 1
FILE_IN_FOLDER = "model.safetensors"
_METADATA_KEY = "sslsdata"
_HUB_ID = re.compile(r"\w[\w.-]*/[\w-]+(\.\d[\w-]*)*")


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

    A model that was trained without labels `adds_to_builtin`: its evidence is summed with the built-in scorer's.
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
        "format_version": FORMAT_VERSION,
        "architecture": asdict(checkpoint.network.architecture),
        "features": asdict(checkpoint.features),
        "text_model": checkpoint.text_model,
        "label_scheme": str(checkpoint.label_scheme),
        "prior": asdict(checkpoint.prior),
        "window_frames": checkpoint.window_frames,
        "weights": asdict(checkpoint.weights),
        "adds_to_builtin": checkpoint.adds_to_builtin,
    }
    tensors = {name: tensor.cpu().contiguous() for name, tensor in checkpoint.network.state_dict().items()}
    return save(tensors, {_METADATA_KEY: json.dumps(description)})


def find_checkpoint(source: str | Path) -> Path:
    """The file behind a path, a folder that holds model.safetensors, or the id of such a folder on the model hub."""
    path = Path(source).expanduser()
    if path.is_dir():
        path /= FILE_IN_FOLDER
    if path.is_file():
        return path
    if path.parent.exists() or not _HUB_ID.fullmatch(str(source)):
        raise UsageError(f"There is no checkpoint at {path}. `sslsdata train` writes one.")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(str(source), FILE_IN_FOLDER))
    except (OSError, ValueError) as error:
        raise UsageError(
            f"{source} is neither a file here nor a model on the hub that holds {FILE_IN_FOLDER}: {error}"
        ) from error


def load_checkpoint(source: str | Path) -> Checkpoint:
    path = find_checkpoint(source)
    description = describe(path)
    if description is None:
        raise UsageError(f"{source} is not an sslsdata checkpoint, or is cut short. `sslsdata train` writes one.")
    if (version := description.get("format_version")) != FORMAT_VERSION:
        raise UsageError(
            f"{source} is a checkpoint of format {version}, and this sslsdata reads format {FORMAT_VERSION}. "
            "Use the version that wrote it, or run `sslsdata train` again."
        )
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    try:
        network = Network(Architecture(**description["architecture"]))
        network.load_state_dict(load_file(path))
        return Checkpoint(
            network=network.eval(),
            features=FeatureSpec(**description["features"]),
            text_model=description["text_model"],
            label_scheme=LabelScheme.parse(description["label_scheme"]),
            prior=Prior.from_dict(description["prior"]),
            window_frames=description["window_frames"],
            weights=EvidenceWeights(**description["weights"]),
            adds_to_builtin=description["adds_to_builtin"],
            digest=digest,
        )
    except (KeyError, TypeError, RuntimeError) as error:
        raise UsageError(f"The checkpoint {source} is damaged ({error!r}). Run `sslsdata train` again.") from error


def describe(path: Path) -> dict[str, Any] | None:
    """The JSON of a checkpoint, or None for any other file."""
    try:
        with safe_open(path, "pt") as file:
            return dict(json.loads((file.metadata() or {})[_METADATA_KEY]))
    except (SafetensorError, OSError, KeyError, TypeError, ValueError):
        return None
