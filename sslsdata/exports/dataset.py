"""The pairs as a PyTorch dataset, read straight from the workspace."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, Literal, get_args

import numpy as np
import torch

from sslsdata.errors import UsageError
from sslsdata.exports.contents import read_arrays
from sslsdata.exports.media import Poses
from sslsdata.exports.options import DatasetOptions
from sslsdata.exports.selection import Item, gather, with_added
from sslsdata.messages import counted
from sslsdata.options import by_name, with_keywords
from sslsdata.records import Rejection, clips_within
from sslsdata.runner.workers import Workers
from sslsdata.store.clips import NO_VIDEO
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace
from sslsdata.video.cut import FrameSize, parse_size, scaled_size
from sslsdata.video.read import read_frames

Source = Literal["video", "pose", "features", "tokens"]


class PairDataset(torch.utils.data.Dataset[dict[str, Any]]):
    """The pairs that `sslsdata export` would give a trainer, with the same filters.

    Each item has `id`, `text`, `sign_language`, `language`, and a tensor under the name of the `source`. `video` is
    uint8 RGB of shape (frames, 3, height, width), where `size` is (width, height) or the shorter side. `pose` is
    float32 of shape (frames, points, 4): x, y, z and confidence. Both have `fps` frames a second, 25 by default.
    The others are float32 of shape (rows, dimensions).
    """

    @with_keywords(DatasetOptions)
    def __init__(
        self,
        workspace: str | PathLike[str] = "work",
        *,
        source: Source = "video",
        size: FrameSize | None = None,
        **options: Any,
    ) -> None:
        if source not in get_args(Source):
            raise UsageError(f"source is {source!r}, but must be one of {', '.join(get_args(Source))}.")
        chosen = DatasetOptions.of(by_name(options, DatasetOptions))
        if (size is not None and source != "video") or (chosen.fps and source not in ("video", "pose")):
            raise UsageError(f"{'fps' if chosen.fps else 'size'} does not apply to {source}.")
        if chosen.true_times and source == "tokens":
            raise UsageError("true_times does not apply to tokens, which follow the cut.")
        chosen = replace(chosen, true_times=False) if source == "tokens" else chosen
        self._source, self._fps = source, chosen.fps
        self._size = None if size is None else parse_size("x".join(map(str, np.atleast_1d(size))))
        (found := Workspace.at(workspace)).require()
        with with_added(found, chosen, lock=False) as workspaces:
            parts = gather(workspaces, chosen, Workers())
        self._arrays, self._poses, failed = None, dict[Workspace, Poses](), list[Rejection]()
        if source in ("features", "tokens"):
            self._arrays, failed = read_arrays(parts, tokens=source == "tokens")
        for part in parts if source == "video" else ():
            failed += part.fail([None if item.piece.has_video else NO_VIDEO for item in part.items])
        for part in parts if source == "pose" else ():
            # The processes of one training each make a dataset, and most often have nothing to find.
            with part.workspace.locked() if Poses.are_missing(part) else nullcontext():
                poses = self._poses[part.workspace] = Poses.of(part, Workers())
            failed += part.fail([poses.failures.get(item.piece.piece_id) for item in part.items])
        self._items = [(part.workspace, item) for part in parts for item in part.items]
        if failed:
            reason = f"{failed[0].video}: {failed[0].reason}."
            if not self._items:
                raise UsageError(f"No pair can be read as {source}. {reason}")
            warnings.warn(f"The dataset leaves out {counted(len(failed), 'pair')}. {reason}", stacklevel=2)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> dict[str, Any]:
        workspace, item = self._items[index]
        about = {name: getattr(item.pair, name) or "" for name in ("id", "text", "sign_language", "language")}
        return about | {self._source: torch.from_numpy(self._read(workspace, item))}

    def _read(self, workspace: Workspace, item: Item) -> np.ndarray:
        if self._arrays:
            return self._arrays.read(item.pair)
        if self._poses:
            return self._poses[workspace].read(item, self._fps).astype(np.float32)
        clips, size = clips_within(item.piece.clips, item.span), partial(scaled_size, self._size)
        with unchanged_videos(workspace, clips):
            frames = list(read_frames(clips, size=size, pixel_format="rgb24", fps=self._fps))
        return np.stack(frames).transpose(0, 3, 1, 2)


def collate_pairs(items: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """A DataLoader's `collate_fn`. Tensors are padded with zeros to the longest, and `lengths` has their own."""
    batch: dict[str, Any] = {name: [item[name] for item in items] for name in items[0]}
    source = next(name for name in get_args(Source) if name in batch)
    tensors = batch[source]
    if len({tensor.shape[1:] for tensor in tensors}) > 1:
        raise UsageError("The videos have different sizes. Give PairDataset one, such as size=(224, 224).")
    lengths = torch.tensor([len(tensor) for tensor in tensors])
    return batch | {source: torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True), "lengths": lengths}
