"""What a network learns from. Features and token vectors are read as needed, so no corpus fills the memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Self

import numpy as np

from sslsdata.alignment.prior import TimedText
from sslsdata.errors import UsageError
from sslsdata.features.embeddings import embed_texts
from sslsdata.messages import counted, say
from sslsdata.records import DIGEST_ID_LENGTH, FeatureSpec, Piece, Span, count_sentences, to_seconds
from sslsdata.store.embeddings import EmbeddingStore
from sslsdata.store.features import FeatureStore
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True)
class Example:
    """A piece with a span and a weight from 0 to 1 for each sentence. The spans are in order, and do not overlap.

    A sentence without a span is taken as unsigned, or with weight 0 as unknown. What lies between two spans is taught
    as a pause, with the least weight of those two and the sentences between them.
    """

    piece: Piece
    spans: Sequence[Span | None]
    weights: Sequence[float]

    @classmethod
    def from_labels(cls, piece: Piece, corrected: Mapping[int, Span | None]) -> Self:
        """Corrections, by position, take the place of labels, and the other labels give way to them."""
        spans = [corrected.get(position, sentence.label) for position, sentence in enumerate(piece.sentences)]
        for position, fixed in corrected.items():
            for other, span in enumerate(spans):
                if fixed and span and other not in corrected:
                    room = Span(0, fixed.start) if other < position else Span(fixed.end, piece.frames)
                    spans[other] = span.intersection(room)
        return cls(piece, spans, [float(span is not None) for span in spans])

    @property
    def placed(self) -> list[tuple[int, Span]]:
        return [(sentence, span) for sentence, span in enumerate(self.spans) if span]

    @property
    def timed_text(self) -> TimedText:
        texts = [self.piece.sentences[sentence].text for sentence, _ in self.placed]
        return TimedText(texts, [span for _, span in self.placed], self.piece.frames)


@dataclass(frozen=True)
class Crop:
    """Some frames of an example, and the sentences that lie in them."""

    example: Example
    frames: Span
    sentences: range

    @property
    def texts(self) -> list[str]:
        return [self.example.piece.sentences[sentence].text for sentence in self.sentences]


def crops_of(example: Example, longest_frames: int) -> Iterator[Crop]:
    """The example whole if it is short enough, and else in parts that are cut between sentences.

    Most of a very long pause is left out, and so is a sentence that is too long by itself.
    """
    placed, frames = example.placed, example.piece.frames
    if placed and frames <= longest_frames:
        yield Crop(example, Span(0, frames), range(len(example.spans)))
        return
    first = 0
    while first < len(placed):
        start, last = placed[first][1].start, first
        while last + 1 < len(placed) and placed[last + 1][1].end - start <= longest_frames:
            last += 1
        end = placed[last][1].end
        if (spare := (longest_frames - (end - start)) // 2) >= 0:
            start = max(start - spare, placed[first - 1][1].end if first else 0)
            end = min(end + spare, placed[last + 1][1].start if last + 1 < len(placed) else frames)
            yield Crop(example, Span(start, end), range(placed[first][0], placed[last][0] + 1))
        first = last + 1


@dataclass(frozen=True)
class Inputs:
    """`views` has, by `piece_id`, the plain features and then any cropped or flipped ones.

    `description` says in one line which data these are, and `seen` which files of train, for the checkpoint to record.
    """

    spec: FeatureSpec
    views: Mapping[str, Sequence[Entry]]
    embeddings: EmbeddingStore | None
    description: str
    seen: frozenset[str] = frozenset()

    @property
    def text_model(self) -> str | None:
        return self.embeddings.model if self.embeddings else None

    def features(self, piece: Piece, *, random: np.random.Generator | None = None) -> np.ndarray:
        """Return (rows, dimensions) of the plain view, or with `random` of any. It is memory-mapped."""
        views = self.views[piece.piece_id]
        return views[int(random.integers(len(views))) if random else 0].mapped()

    def view_keys(self, piece: Piece) -> list[str]:
        return [view.key for view in self.views[piece.piece_id]]

    def sentence_tokens(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [self.embeddings.read(text) for text in texts] if self.embeddings else []


def open_inputs(store: FeatureStore, pieces: Sequence[Piece], text_model: str | None, gpus: int | None = 0) -> Inputs:
    """Open the pieces' features, and embed any new captions. Raise UsageError if features are missing or stale."""
    index, views = store.index(thorough=True), {}
    for piece in pieces:
        keys = takewhile(index.__contains__, (store.key(piece, view) for view in count()))
        views[piece.piece_id] = [index[key] for key in keys]
    if stale := [piece_id for piece_id, entries in views.items() if not entries]:
        raise UsageError(
            f"The features of {counted(len(stale), 'piece')} are missing or stale, or damaged, such as {stale[0]}. "
            "Run `sslsdata extract-features`, or `sslsdata build-benchmark --features DIR` if they were imported."
        )
    workspace, texts = store.workspace, (text for piece in pieces for text in piece.texts)
    embeddings = EmbeddingStore(workspace, text_model) if text_model else None
    for line in embed_texts(workspace, text_model, texts, gpus=gpus).lines if text_model else ():
        say(line, err=True)
    seen = frozenset(each[:DIGEST_ID_LENGTH] for piece in pieces if piece.split == "train" for each in piece.digests)
    return Inputs(store.spec, views, embeddings, describe_data(workspace, pieces), seen)


def describe_data(workspace: Workspace, pieces: Sequence[Piece]) -> str:
    """Return the name, size and licences of these pieces' corpus. It holds no path, since checkpoints are shared."""
    corpus = (workspace.record.corpus or {}).get("corpus", "folder")
    name = "a folder of videos" if corpus == "folder" else corpus
    minutes = to_seconds(sum(piece.frames for piece in pieces)) / 60
    size = f"{counted(count_sentences(pieces), 'sentence')} in {counted(len(pieces), 'piece')}, {minutes:,.0f} min"
    licences = ", ".join(sorted({piece.origin.licence or "not stated" for piece in pieces}))
    return f"{name} ({size}; licences: {licences})"
