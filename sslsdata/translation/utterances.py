"""What the translator reads: a text, and the stored features of its signing, averaged over steps or over signs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sslsdata.errors import UsageError
from sslsdata.export.arrays import feature_remedy
from sslsdata.export.contents import Item
from sslsdata.export.parts import Part
from sslsdata.records import FeatureSpec, Rejection, Span
from sslsdata.segmentation.rows import nearest_rows
from sslsdata.signs.sources import TagSource, tag_source
from sslsdata.signs.tags import segment_means
from sslsdata.signs.tokens import find_segments
from sslsdata.store.features import current_features, describe_features
from sslsdata.store.keys import key_of
from sslsdata.store.shards import Entry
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

    def __init__(self, part: Part, *, tokens: bool, gpus: int | None) -> None:
        self._workspace, self._pieces = workspace, pieces = part.workspace, part.pieces
        store = current_features(workspace)
        self._features, self._spec = store.entries(pieces, thorough=True), store.spec
        self._signs: tuple[TagSource, int] | None = None
        self.description = describe_features(self._spec)
        self.failed: list[Rejection] = []
        if not tokens:
            return
        if not (settled := workspace.record.tokens):
            raise UsageError(
                f"--tokens needs to know how signs are found. Run `sslsdata tokenize-signs -w {workspace.shown()}`."
            )
        source = tag_source(workspace, settled, pieces, part.pairs, gpus)
        self._signs = source, settled.fallback_frames
        self.description = (
            f"sign tokens of {self.description}, from {source.description}, "
            f"with fallback segments of {settled.fallback_frames} frames"
        )

    def read(self, items: Sequence[Item]) -> list[Utterance]:
        """A text of punctuation alone has nothing to teach, and is passed over."""
        signs, reasons = None, dict[str, str]()
        if self._signs:
            # Found again, since the stored tokens follow the cut, and these pairs may be at their true times.
            pairs = [item.pair for item in items]
            signs, reasons = find_segments(self._pieces, pairs, self._features, self._spec, *self._signs)
        utterances = []
        for item in items:
            pair, features = item.pair, self._features.get(item.piece.piece_id)
            if not features or (signs is not None and pair.id not in signs):
                lacking = f"it has no features, or damaged ones. {feature_remedy(self._workspace)}"
                self.failed.append(Rejection(pair.video, pair.text, reasons.get(pair.video, lacking)))
                continue
            own = even_edges(item.span, self._spec) if signs is None else signs[pair.id].edges - item.piece.offset
            utterance = utterance_of(pair.id, pair.text, features, self._spec, own)
            utterances.append(replace(utterance, is_at_true_time=pair.corrected or item.span == item.sentence.label))
        return [each for each in utterances if each.text]
