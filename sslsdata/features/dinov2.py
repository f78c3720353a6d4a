"""DINOv2 (Oquab et al., 2023): the class token of one frame in every `stride`."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel
from transformers.utils import logging

from sslsdata.errors import RETRY, UsageError, from_the_hub
from sslsdata.features.backbone import WHOLE, Backbone, ExtractOptions, View
from sslsdata.features.inference import Inference, preprocessing_of, run_network
from sslsdata.features.weights import MODEL_FILES, identify
from sslsdata.records import Clip, FeatureSpec, File

DEFAULT_MODEL = "facebook/dinov2-small"


def find_weights(spec: FeatureSpec) -> File | None:
    return model if (model := _find_model(DEFAULT_MODEL)).digest == spec.weights else None


def _find_model(name: str) -> File:
    """A folder that transformers saved, or a model of the hub, which is downloaded into the hub's own cache."""
    folder = Path(name).expanduser()
    if is_from_hub := not folder.is_dir():
        with from_the_hub(
            f"Cannot get the DINOv2 model {name!r}. Give --weights a model hub id or a folder that transformers saved, "
            "or use --backbone motion, which needs no weights."
        ):
            folder = Path(snapshot_download(name, allow_patterns=list(MODEL_FILES)))
    if missing := [pattern for pattern in MODEL_FILES if not any(folder.glob(pattern))]:
        # When the hub cannot be reached, its client gives whatever part of the model it has.
        remedy = f" {RETRY}" * is_from_hub
        raise UsageError(f"{name} is not a model that transformers saved: it has no {missing[0]}.{remedy}")
    return identify(folder)


def choose(options: ExtractOptions) -> Backbone:
    weights = _find_model(DEFAULT_MODEL if options.weights is None else options.weights)
    try:
        config = AutoConfig.from_pretrained(weights.path, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"{weights.path} is not a DINOv2 model: {error}") from error
    if not config.model_type.startswith("dinov2"):
        raise UsageError(f"{weights.path} is a {config.model_type} model, not DINOv2.")
    spec = FeatureSpec("dinov2", config.hidden_size, options.stride, 0.0, None, weights.digest, "imagenet" + WHOLE)
    return Backbone(spec, weights)


def features(backbone: Backbone, clips: tuple[Clip, ...], view: View, device: str, threads: int) -> np.ndarray:
    def compute(on: Inference) -> np.ndarray:
        model, spec = _load(backbone.weights, on.name, on.dtype), backbone.spec
        blocks = on.frames(clips, preprocessing_of(str(spec.preprocessing)), view, every=spec.stride)
        return np.concatenate([model(block.movedim(3, 1)).pooler_output.float().cpu().numpy() for block in blocks])

    return run_network(compute, device, threads)


@lru_cache(maxsize=1)
def _load(weights: File, device: str, dtype: torch.dtype) -> torch.nn.Module:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model, report = AutoModel.from_pretrained(weights.path, use_safetensors=True, output_loading_info=True)
    except (OSError, RuntimeError, SafetensorError) as error:
        raise UsageError(f"The weights in {weights.path} cannot be loaded: {error}") from error
    # transformers would fill these with random numbers.
    if missing := sorted(report["missing_keys"]):
        raise UsageError(f"The weights in {weights.path} lack {missing[0]}.")
    return model.to(device, dtype).eval()
