"""The pairs as a PyTorch dataset, read straight from the workspace."""

import warnings
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import torch

from sslsdata.errors import UsageError
from sslsdata.exports.contents import Item, items_of, pair_features, pair_tokens
from sslsdata.exports.leaks import safe_pairs
from sslsdata.exports.media import NO_VIDEO
from sslsdata.exports.parts import require_fresh_pairs
from sslsdata.exports.selection import Filters, select_pairs
from sslsdata.messages import counted
from sslsdata.records import clips_within
from sslsdata.store.pairs import read_pairs
from sslsdata.store.pieces import read_pieces
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace
from sslsdata.video.cut import PictureSize, parse_size, scaled_size
from sslsdata.video.read import read_frames

Source = Literal["video", "features", "tokens"]


class PairDataset(torch.utils.data.Dataset[dict[str, Any]]):
    """Each item has `id`, `text`, and a tensor under the name of the `source`.

    `video` is uint8 RGB of shape (frames, 3, height, width) at 25 fps. `size` is (width, height), or the shorter side.
    The others are float32 of shape (rows, dimensions). `filters` are those of `load_pairs`.
    As in an export for a trainer, the splits are the corpus's official ones, and copies are left out.
    """

    def __init__(
        self,
        workspace: str | PathLike[str] = "work",
        *,
        source: Source = "video",
        size: PictureSize | None = None,
        **filters: Any,
    ) -> None:
        if source not in get_args(Source):
            raise UsageError(f"source is {source!r}, but must be one of {', '.join(get_args(Source))}.")
        if size is not None and source != "video":
            raise UsageError(f"size is for video, and does not apply to {source}.")
        self._source = source
        self._size = None if size is None else parse_size("x".join(map(str, np.atleast_1d(size))))
        found = Workspace.at(Path(workspace))
        found.require()
        self._workspace, pieces, pairs = found, read_pieces(found), list(read_pairs(found))
        require_fresh_pairs(found, pieces, pairs)
        chosen = Filters.from_keywords(filters)
        wanted = items_of(
            select_pairs(safe_pairs(found, pairs, pieces, chosen, for_trainer=True)[0], chosen)[0], pieces
        )
        self._arrays = pair_tokens(found) if source == "tokens" else None
        if source == "features":
            self._arrays = pair_features(found, (item.pair for item in wanted), pieces)
        self._items = [item for item in wanted if self._can_read(item)]
        if unreadable := [item for item in wanted if not self._can_read(item)]:
            reason = f"{unreadable[0].pair.video}: {self._arrays.remedy if self._arrays else NO_VIDEO}."
            if not self._items:
                raise UsageError(f"No pair can be read as {source}. {reason}")
            warnings.warn(f"The dataset leaves out {counted(len(unreadable), 'pair')}. {reason}", stacklevel=2)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> dict[str, Any]:
        item = self._items[index]
        tensor = torch.from_numpy(self._arrays.read(item.pair)) if self._arrays else self._video(item)
        return {"id": item.pair.id, "text": item.pair.text, self._source: tensor}

    def _can_read(self, item: Item) -> bool:
        return item.pair.id in self._arrays.places if self._arrays else item.piece.has_video

    def _video(self, item: Item) -> torch.Tensor:
        clips = list(clips_within(item.piece.clips, item.span))
        with unchanged_videos(self._workspace, clips):
            pictures = list(read_frames(clips, size=partial(scaled_size, self._size), pixel_format="rgb24"))
        return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)


def collate_pairs(items: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """A DataLoader's `collate_fn`. Tensors are padded with zeros to the longest, and `lengths` has their own."""
    batch: dict[str, Any] = {name: [item[name] for item in items] for name in items[0]}
    source = next(name for name in get_args(Source) if name in batch)
    tensors = batch[source]
    if len({tensor.shape[1:] for tensor in tensors}) > 1:
        raise UsageError("The videos have different sizes. Give PairDataset one, such as size=(224, 224).")
    lengths = torch.tensor([len(tensor) for tensor in tensors])
    return batch | {source: torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True), "lengths": lengths}
