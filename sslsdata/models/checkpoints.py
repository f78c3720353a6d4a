"""A trained network, with all that is needed to score with it."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sslsdata.alignment.labels import LabelScheme
from sslsdata.alignment.prior import Prior
from sslsdata.errors import UsageError, from_the_hub
from sslsdata.models.architecture import Architecture
from sslsdata.models.network import Network, NetworkFile
from sslsdata.records import FeatureSpec

FILE_IN_FOLDER = "model.safetensors"
CHECKPOINT_FILE = NetworkFile("checkpoint", "sslsdata", 1, "sslsdata train")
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
        "architecture": asdict(checkpoint.network.architecture),
        "features": asdict(checkpoint.features),
        "text_model": checkpoint.text_model,
        "label_scheme": str(checkpoint.label_scheme),
        "prior": asdict(checkpoint.prior),
        "window_frames": checkpoint.window_frames,
        "weights": asdict(checkpoint.weights),
        "adds_to_builtin": checkpoint.adds_to_builtin,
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
        return Checkpoint(
            network=Network(Architecture(**description["architecture"])),
            features=FeatureSpec(**description["features"]),
            text_model=description["text_model"],
            label_scheme=LabelScheme.parse(description["label_scheme"]),
            prior=Prior.from_dict(description["prior"]),
            window_frames=description["window_frames"],
            weights=EvidenceWeights(**description["weights"]),
            adds_to_builtin=description["adds_to_builtin"],
            digest=digest,
        )

    return CHECKPOINT_FILE.load(_find_checkpoint(source), build, device)
