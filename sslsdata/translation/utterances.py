"""What the translator reads: a text, and the stored features of its signing, averaged over steps or over signs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sslsdata.errors import UsageError
from sslsdata.export.arrays import feature_remedy
from sslsdata.export.contents import Item
from sslsdata.records import FeatureSpec, Rejection, Span
from sslsdata.segmentation.rows import nearest_rows
from sslsdata.signs.sources import tag_source
from sslsdata.signs.tags import segment_means
from sslsdata.signs.tokens import find_segments
from sslsdata.store.features import current_features, describe_features
from sslsdata.store.keys import key_of
from sslsdata.store.pieces import read_pieces
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace
from sslsdata.translation.text import plain_words

STEP_FRAMES = 4
# Attention takes the square of this in memory, so a longer clip is averaged over longer steps.
MOST_ROWS = 512


@dataclass(frozen=True, slots=True)
class Utterance:
    """Each row that the translator reads is the mean between two `edges`, which are frames of the piece."""

    id: str
    text: str
    features: Entry
    spec: FeatureSpec
    edges: np.ndarray
    is_at_true_time: bool = True

    @property
    def span(self) -> Span:
        return Span(int(self.edges[0]), int(self.edges[-1]))

    def rows(self) -> np.ndarray:
        frames = nearest_rows(self.span, self.spec, self.features.rows)
        return segment_means(self.features.mapped()[frames], self.edges - self.edges[0])


def utterance_of(name: str, text: str, features: Entry, spec: FeatureSpec, edges: np.ndarray) -> Utterance:
    kept = np.append(edges[: -1 : -(-(len(edges) - 1) // MOST_ROWS)], edges[-1])
    return Utterance(name, plain_words(text), features, spec, kept)


def even_edges(span: Span, spec: FeatureSpec) -> np.ndarray:
    return np.append(np.arange(span.start, span.end, max(STEP_FRAMES, spec.stride)), span.end)


def utterances_key(utterances: Sequence[Utterance]) -> str:
    return key_of(
        "utterances", [key_of("one", each.text, each.features.key, each.edges.tolist()) for each in utterances]
    )


class Reader:
    """Makes utterances of one workspace's pairs. Those that it cannot read are noted in `failed`."""

    def __init__(self, workspace: Workspace, *, tokens: bool, gpus: int | None) -> None:
        self._workspace, self._gpus, self._pieces = workspace, gpus, read_pieces(workspace)
        store = current_features(workspace)
        index, self._spec = store.index(thorough=True), store.spec
        self._features = {piece.piece_id: entry for piece in self._pieces if (entry := index.get(store.key(piece)))}
        self._tokens = workspace.record.tokens if tokens else None
        if tokens and not self._tokens:
            raise UsageError(
                f"--tokens needs to know how signs are found. Run `sslsdata tokenize-signs -w {workspace.shown()}`."
            )
        self.description = describe_features(self._spec)
        self.failed: list[Rejection] = []

    def read(self, items: Sequence[Item]) -> list[Utterance]:
        """A text of punctuation alone has nothing to teach, and is passed over."""
        edges, reasons = self._sign_edges(items) if self._tokens else (None, {})
        utterances = []
        for item in items:
            pair, features = item.pair, self._features.get(item.piece.piece_id)
            if not features or (edges is not None and pair.id not in edges):
                lacking = f"it has no features, or damaged ones. {feature_remedy(self._workspace)}"
                self.failed.append(Rejection(pair.video, pair.text, reasons.get(pair.video, lacking)))
                continue
            own = even_edges(item.span, self._spec) if edges is None else edges[pair.id] - item.piece.offset
            utterance = utterance_of(pair.id, pair.text, features, self._spec, own)
            utterances.append(replace(utterance, is_at_true_time=pair.corrected or item.span == item.sentence.label))
        return [each for each in utterances if each.text]

    def _sign_edges(self, items: Sequence[Item]) -> tuple[dict[str, np.ndarray], dict[str, str]]:
        """Found again, since the stored tokens follow the cut, and these pairs may be at their true times."""
        assert self._tokens
        pairs, fallback_frames = [item.pair for item in items], self._tokens.fallback_frames
        source = tag_source(self._workspace, self._tokens, self._pieces, pairs, self._gpus)
        signs, reasons = find_segments(self._pieces, pairs, self._features, self._spec, source, fallback_frames)
        self.description = (
            f"sign tokens of {describe_features(self._spec)}, from {source.description}, "
            f"with fallback segments of {fallback_frames} frames"
        )
        return {name: segments.edges for name, segments in signs.items()}, reasons
