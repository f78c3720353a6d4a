# Written by scripts/write_stub.py from the commands' options.
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import pandas

from sslsdata.arrays import align as align
from sslsdata.errors import SslsdataError as SslsdataError
from sslsdata.exports import dataset
from sslsdata.exports.dataset import collate_pairs as collate_pairs

_Path = str | PathLike[str]

def build_benchmark(
    corpus: str,
    root: _Path,
    workspace: _Path = ...,
    *,
    language: str | None = ...,
    caption_format: str | None = ...,
    tier: str | None = ...,
    encoding: str | None = ...,
    captions: _Path | None = ...,
    keep_cues: bool = ...,
    uncaptioned: bool = ...,
    speech: bool = ...,
    speech_model: str | None = ...,
    sign_language: str | None = ...,
    crop: str | None = ...,
    features: _Path | None = ...,
    feature_rate: float = ...,
    feature_stride: int = ...,
    feature_window: int = ...,
    splits: str | None = ...,
    exclude: _Path | Sequence[_Path] = ...,
    provenance: _Path | None = ...,
    same_times: bool = ...,
    labelled: bool = ...,
    labels: str = ...,
    grouping: str = ...,
    max_seconds: float = ...,
    workers: int | None = ...,
    gpus: int | None = ...,
    ray: str | None = ...,
) -> None:
    """Reads a published corpus, such as "phoenix", as `sslsdata build-benchmark` does. Warns of what it could not."""

def cut_video(
    video: _Path | None = ...,
    workspace: _Path = ...,
    *,
    spotter: str | Sequence[str] = ...,
    poses: bool | None = ...,
    checkpoint: str | None = ...,
    visual_only: bool = ...,
    spottings: _Path | None = ...,
    scores: _Path | Sequence[_Path] = ...,
    decoder: str = ...,
    placement: str = ...,
    adjust_count: bool = ...,
    ignore_cue_times: bool = ...,
    ignore_cue_times_of: str | Sequence[str] = ...,
    relearn: bool = ...,
    min_confidence: float | None = ...,
    clips: bool = ...,
    size: str | None = ...,
    language: str | None = ...,
    caption_format: str | None = ...,
    tier: str | None = ...,
    encoding: str | None = ...,
    captions: _Path | None = ...,
    keep_cues: bool = ...,
    uncaptioned: bool = ...,
    speech: bool = ...,
    speech_model: str | None = ...,
    sign_language: str | None = ...,
    crop: str | None = ...,
    features: _Path | None = ...,
    feature_rate: float = ...,
    feature_stride: int = ...,
    feature_window: int = ...,
    splits: str | None = ...,
    exclude: _Path | Sequence[_Path] = ...,
    provenance: _Path | None = ...,
    same_times: bool = ...,
    workers: int | None = ...,
    gpus: int | None = ...,
    ray: str | None = ...,
) -> pandas.DataFrame:
    """Cuts one captioned video, a folder of them, or the workspace's corpus, as `sslsdata segment-corpus` does.

    Each single video is added to those before it. Returns all pairs of the workspace, as `load_pairs` does.
    Raises SslsdataError if nothing could be cut, and warns if only a part could.
    """

def evaluate(
    workspace: _Path = ...,
    *,
    language: str | None = ...,
    caption_format: str | None = ...,
    tier: str | None = ...,
    encoding: str | None = ...,
    truth: _Path | None = ...,
    split: str | None = ...,
    precision: float | None = ...,
    json: bool = ...,
) -> dict[str, Any]:
    """Scores the pairs against true times or a reviewed sample. Returns what `sslsdata evaluate --json` prints."""

def export(
    format: str,
    out: _Path,
    workspace: _Path = ...,
    *,
    size: str | int | tuple[int, int] | None = ...,
    min_confidence: float | None = ...,
    min_seconds: float | None = ...,
    max_seconds: float | None = ...,
    split: str | Sequence[str] = ...,
    licence: str | Sequence[str] = ...,
    caption_kind: str | Sequence[str] = ...,
    official_splits: bool | None = ...,
    keep_duplicates: bool | None = ...,
    add: _Path | Sequence[_Path] = ...,
    true_times: bool | None = ...,
    fps: float | None = ...,
    keep_empty: bool = ...,
    pictures: str | None = ...,
    clips: bool | None = ...,
    poses: bool = ...,
    face: bool = ...,
    features: bool | None = ...,
    tokens: bool = ...,
    overwrite: bool = ...,
    workers: int | None = ...,
) -> Path:
    """Writes the pairs to the folder `out`, as `sslsdata export` does, and returns its absolute path.

    Raises SslsdataError if nothing could be written, and warns if only a part could.
    """

def load_pairs(
    workspace: _Path = ...,
    *,
    min_confidence: float | None = ...,
    min_seconds: float | None = ...,
    max_seconds: float | None = ...,
    split: str | Sequence[str] = ...,
    licence: str | Sequence[str] = ...,
    caption_kind: str | Sequence[str] = ...,
    official_splits: bool | None = ...,
    keep_duplicates: bool | None = ...,
) -> pandas.DataFrame:
    """The rows of pairs.parquet that pass the filters of `sslsdata export`, with `clip` as an absolute path.

    With `split`, what repeats the footage of dev or test is left out of train. It warns if the captions, videos or
    corrections have changed since the cut.
    """

def load_sentences(workspace: _Path = ...) -> pandas.DataFrame:
    """Return the sentences that a cut places, in the order that the rows of `--scores` must follow.

    `name` is that of the video's .npz file, and `row` counts within it. The steps of the arrays must divide the
    stretch of `video` from `start` to `end`, in seconds.
    """

class PairDataset(dataset.PairDataset):
    """The pairs that `sslsdata export` would give a trainer, with the same filters.

    Each item has `id`, `text`, `sign_language`, `language`, and a tensor under the name of the `source`. `video` is
    uint8 RGB of shape (frames, 3, height, width), where `size` is (width, height) or the shorter side. `pose` is
    float32 of shape (frames, points, 4): x, y, z and confidence. Both have `fps` frames a second, 25 by default.
    The others are float32 of shape (rows, dimensions).
    """
    def __init__(
        self,
        workspace: _Path = ...,
        *,
        source: Literal["video", "pose", "features", "tokens"] = ...,
        size: tuple[int, int] | int | None = ...,
        min_confidence: float | None = ...,
        min_seconds: float | None = ...,
        max_seconds: float | None = ...,
        split: str | Sequence[str] = ...,
        licence: str | Sequence[str] = ...,
        caption_kind: str | Sequence[str] = ...,
        official_splits: bool | None = ...,
        keep_duplicates: bool | None = ...,
        add: _Path | Sequence[_Path] = ...,
        true_times: bool | None = ...,
        fps: float | None = ...,
    ) -> None: ...
