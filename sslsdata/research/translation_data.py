"""What the translator learns from and is scored on: sentences, and the features of their signing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from sslsdata.alignment.labels import nearest_rows
from sslsdata.errors import UsageError
from sslsdata.exports.contents import Item, feature_remedy, items_of
from sslsdata.exports.leaks import safe_pairs
from sslsdata.exports.merge import held_out_of, merged, require_same_features
from sslsdata.exports.parts import Part, at_true_times, read_parts
from sslsdata.exports.selection import OTHER_SPLIT
from sslsdata.messages import counted
from sslsdata.records import FeatureSpec, Rejection, Span
from sslsdata.research.options import ProbeOptions, TokenizeOptions
from sslsdata.research.sign_tags import segment_means
from sslsdata.research.sign_tokens import TagSource, find_segments, tag_source
from sslsdata.runner.workers import Workers
from sslsdata.store.features import current_features, describe_features
from sslsdata.store.keys import key_of
from sslsdata.store.rejected import describe_rejections
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace

START, PAD, END, UNKNOWN = range(4)
# A longer text is cut short in training and in translating.
MOST_PIECES = 256
_MARKERS = ["<s>", "<pad>", "</s>", "<unk>"]
_PIECES = 2000
# Thai, Lao, Burmese, Khmer, kana and Chinese characters are written without spaces.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_COMMONEST_WORDS = 100
_FUNCTION_WORD_LETTERS = 3


def plain_words(text: str) -> str:
    """Lower case and no punctuation, so that sources which differ only in those teach the same language."""
    lower = unicodedata.normalize("NFKC", text).lower()
    kinds = ((letter, unicodedata.category(letter)) for letter in lower)
    spaced = "".join(" " if kind[0] in "PC" else letter for letter, kind in kinds if kind != "Cf")
    return " ".join(_UNSPACED.sub(r" \g<0> ", spaced).split())


def learn_tokenizer(texts: Sequence[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(unk_token=_MARKERS[UNKNOWN]))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    # A script with thousands of letters needs room for them.
    size = _PIECES + len(set().union(*texts))
    trainer = trainers.BpeTrainer(vocab_size=size, min_frequency=2, special_tokens=_MARKERS, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def pieces_of(tokenizer: Tokenizer, texts: Iterable[str]) -> list[list[int]]:
    # A caption may spell a marker, and is still text.
    tokenizer.encode_special_tokens = True
    return [tokenizer.encode(text).ids for text in texts]


def pseudo_glosses(texts: Sequence[str]) -> list[str]:
    """Each text's content words. In any language, a word that is both common and short is taken for a function word."""
    commonest = Counter(word for text in texts for word in text.split()).most_common(_COMMONEST_WORDS)
    function_words = {word for word, _ in commonest if len(word) <= _FUNCTION_WORD_LETTERS}
    return [" ".join(word for word in text.split() if word not in function_words) or text for text in texts]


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
        if not (settled := workspace.recall("tokens", TokenizeOptions)):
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


@dataclass(frozen=True)
class Material:
    """`own` and `added` are for training. `notes` say what was left out, and `failures` counts the unreadable."""

    own: list[Utterance]
    added: list[Utterance]
    dev: list[Utterance]
    scored: list[Utterance]
    features: str
    notes: list[str]
    failures: int


def gather_material(workspaces: Sequence[Workspace], options: ProbeOptions, workers: Workers) -> Material:
    parts = read_parts(workspaces, replace(options, splits=("train",)))
    readers = [Reader(part, tokens=options.tokens, gpus=options.gpus) for part in parts]
    base, split = parts[0], options.scored_split
    if options.add:
        require_same_features(parts)
        held_out = held_out_of(base, options)
        parts = merged(parts, held_out, keep_duplicates=bool(options.keep_duplicates), workers=workers)
    held = {name: readers[0].read(_whole_split(base, name, options)) for name in dict.fromkeys(("dev", split))}
    own, *others = [reader.read(part.items) for reader, part in zip(readers, parts, strict=True)]
    added = [each for utterances in others for each in utterances]
    failed = [rejection for reader in readers for rejection in reader.failed]
    notes = [*_left_out(parts), *describe_rejections(failed)]
    for problem, holds in (
        (f"The {split} split has no pair to score", not held[split]),
        (f"{base.name} has no pair to train on", not own),
        ("--add brings no pair", options.add and not added),
    ):
        if holds:
            raise UsageError("\n".join([f"{problem}, so there are too few to judge by.", *notes]))
    return Material(own, added, held["dev"], held[split], readers[0].description, notes, len(failed))


def _whole_split(base: Part, split: str, options: ProbeOptions) -> list[Item]:
    pairs, unrepeated = at_true_times(base.pairs, base.pieces), replace(options, keep_duplicates=False)
    safe, _ = safe_pairs(base.workspace, pairs, base.pieces, unrepeated, for_trainer=True)
    return items_of([pair for pair in safe if pair.split == split and pair.text], base.pieces)


def _left_out(parts: Sequence[Part]) -> list[str]:
    return [
        f"Left out of {part.name}: {counted(count, 'pair')} {reason}."
        for part in parts
        for reason, count in part.left_out.most_common()
        if reason != OTHER_SPLIT
    ]
