"""What the report shows of sign segments: the SAGE supplement's Table 2 and Figure 3, and filmstrips."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import FRAMES_PER_SECOND, SPLITS, Pair, Piece, Span, clips_within
from sslsdata.research.sign_tags import segment_means
from sslsdata.store.embeddings import EmbeddingStore
from sslsdata.store.features import FeatureStore
from sslsdata.store.signs import Segments
from sslsdata.store.workspace import Workspace
from sslsdata.video.read import read_frames
from sslsdata.video.write import encode_picture

if TYPE_CHECKING:
    from sslsdata.models.checkpoints import Checkpoint

LONGEST_EXAMPLE_FRAMES = 12 * FRAMES_PER_SECOND
_PICTURE_HEIGHT = 96
_FRAMES_PER_PICTURE = 4
_MOST_PICTURES_PER_SIGN = 5
# Columns that change less than this share of the most are taken for background.
_BACKGROUND_CHANGE = 0.1


@dataclass(frozen=True)
class Reduction:
    """Means per pair. `ratio` is tokens over frames, and `fallback` the share of tokens that hold no sign."""

    split: str
    pairs: int
    frames: float
    tokens: float
    ratio: float
    fallback: float


def reductions(pairs: Sequence[Pair], signs: Mapping[str, Segments]) -> list[Reduction]:
    rows = []
    for split in (*SPLITS, "all"):
        if own := [signs[pair.id] for pair in pairs if pair.id in signs and split in (pair.split, "all")]:
            frames = int(sum(each.edges[-1] - each.edges[0] for each in own))
            fallback = np.concatenate([each.fallback for each in own])
            tokens = len(fallback)
            rows.append(
                Reduction(split, len(own), frames / len(own), tokens / len(own), tokens / frames, fallback.mean())
            )
    return rows


def choose_examples(pairs: Sequence[Pair], signs: Mapping[str, Segments], count: int) -> list[Pair]:
    """Evenly over the corpus, among those that are short enough to take in at a glance."""
    edges = ((pair, signs[pair.id].edges) for pair in pairs if pair.id in signs)
    tokenized = [(pair, own[-1] - own[0] <= LONGEST_EXAMPLE_FRAMES) for pair, own in edges]
    fit = [pair for pair, is_short in tokenized if is_short] or [pair for pair, _ in tokenized]
    count = min(count, len(fit))
    return [fit[(2 * number + 1) * len(fit) // (2 * count)] for number in range(count)]


def describe_example(pair: Pair, piece: Piece, segments: Segments) -> dict[str, Any]:
    """`edges` are frames of the video. `strips` has a picture for each of the first segments."""
    return {
        "id": pair.id,
        "video": pair.video,
        "text": pair.text,
        "edges": segments.edges.tolist(),
        "fallback": segments.fallback.tolist(),
        "strips": _strips(piece, shown_edges(segments) - piece.offset) if piece.has_video else [],
    }


def shown_edges(segments: Segments) -> np.ndarray:
    """Of the segments that begin within the length of an example."""
    return segments.edges[: segments.edges.searchsorted(segments.edges[0] + LONGEST_EXAMPLE_FRAMES) + 1]


def _strips(piece: Piece, edges: np.ndarray) -> list[str]:
    span = Span(int(edges[0]), int(min(edges[-1], edges[0] + 2 * LONGEST_EXAMPLE_FRAMES)))
    try:
        frames = read_frames(list(clips_within(piece.clips, span)), size=_picture_size, pixel_format="rgb24")
        pictures = _without_still_sides(np.stack(list(frames)))
    except BadFileError:  # The video may be on a disk that is absent, while its features are here.
        return []
    strips = []
    for start, end in pairwise((edges - span.start).clip(max=span.length)):
        count = min(-(-(end - start) // _FRAMES_PER_PICTURE), _MOST_PICTURES_PER_SIGN)
        middles = start + (2 * np.arange(count) + 1) * (end - start) // (2 * count)
        data = encode_picture(np.concatenate(pictures[middles], axis=1), "jpeg")
        strips.append(f"data:image/jpeg;base64,{base64.b64encode(data).decode()}")
    return strips


def _picture_size(width: int, height: int) -> tuple[int, int]:
    return max(round(width * _PICTURE_HEIGHT / height), 2), _PICTURE_HEIGHT


def _without_still_sides(pictures: np.ndarray) -> np.ndarray:
    change = np.ptp(pictures, axis=0).mean(axis=(0, 2))
    moving = np.flatnonzero(change >= _BACKGROUND_CHANGE * change.max())
    return pictures[:, :, moving[0] : moving[-1] + 1]


_CONTEXT_FRAMES = FRAMES_PER_SECOND


def word_maps(
    workspace: Workspace, source: str, examples: Sequence[tuple[Pair, Piece, Segments]]
) -> dict[str, dict[str, Any]]:
    """By pair id, the `words`, and for each a row of `similarities` to the tokens. Empty without a match head."""
    from transformers import AutoTokenizer

    from sslsdata.models.checkpoints import load_checkpoint

    checkpoint = load_checkpoint(source)
    if not checkpoint.network.match or not checkpoint.text_model or not checkpoint.weights.match:
        return {}
    try:
        tokenizer = AutoTokenizer.from_pretrained(checkpoint.text_model)
    except (OSError, ValueError) as error:
        raise UsageError(f"the tokenizer of {checkpoint.text_model} cannot be loaded ({error})") from error
    store, embeddings = FeatureStore(workspace, checkpoint.features), EmbeddingStore(workspace, checkpoint.text_model)
    stored, maps = store.index(), {}
    for pair, piece, segments in examples:
        if not (entry := stored.get(store.key(piece))) or embeddings.missing([pair.text]):
            continue
        vectors, parts = embeddings.read(pair.text), tokenizer(pair.text, split_special_tokens=True)
        owners = np.array([-1 if word is None else word for word in parts.word_ids()])
        # A text beyond the encoder's limit was embedded in parts, with further markers between them.
        if len(owners) != len(vectors):
            continue
        words = {word: pair.text[slice(*parts.word_to_chars(word))] for word in np.unique(owners[owners >= 0]).tolist()}
        words = {word: text for word, text in words.items() if any(letter.isalnum() for letter in text)}
        similarities = _similarities(
            checkpoint, entry.mapped(), shown_edges(segments) - piece.offset, pair.text, vectors
        )
        rows = [[round(value, 2) for value in similarities[owners == word].max(axis=0).tolist()] for word in words]
        maps[pair.id] = {"words": list(words.values()), "similarities": rows} if words else None
    return {name: found for name, found in maps.items() if found}


def _similarities(
    checkpoint: "Checkpoint", rows: np.ndarray, edges: np.ndarray, text: str, vectors: np.ndarray
) -> np.ndarray:
    """Parts of words by segments: the dot product of the part's vector with the segment's mean, in the shared space."""
    from sslsdata.models.scoring import observe

    spec = checkpoint.features
    first_row = max(int(edges[0]) - _CONTEXT_FRAMES, 0) // spec.stride
    near = np.array(rows[first_row : spec.rows(int(edges[-1]) + _CONTEXT_FRAMES)])
    evidence = observe(checkpoint, near, len(near) * spec.stride, [text], [vectors])
    assert evidence.match
    steps = (np.arange(edges[0], edges[-1]) - first_row * spec.stride) // evidence.stride
    return evidence.match.tokens @ segment_means(evidence.match.steps[steps], edges - edges[0]).T
