"""What the stages pass to each other. Time is half-open integer frames on one 25 fps clock."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

from sslsdata.errors import Cause

FRAMES_PER_SECOND = 25
MAX_VIDEO_HOURS = 12
MAX_SENTENCES_PER_VIDEO = 20_000
SPLITS = ("train", "dev", "test")
# Where SegOpt cuts within a run of boundary frames.
PLACEMENTS = ("uncertainty", "peak", "centre", "widen")
SENTENCE_TIER = "SENTENCE"
SIGN_TIER = "SIGN"
# The `caption_kind` of a video whose text was transcribed from its sound.
FROM_SPEECH = "speech"
# Where a text came from, the most trusted first.
CAPTION_KINDS = ("manual", "automatic", FROM_SPEECH)
# A recording without a platform id is named by so many letters of its digest.
DIGEST_ID_LENGTH = 16
# The fields of `Origin` that each pair has too.
PAIR_ORIGIN = ("source_id", "url", "channel", "date", "licence", "sign_language", "language")
Key = TypeVar("Key")
Value = TypeVar("Value")


def grouped(entries: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    """The values of each key, in the order given. Any other key has an empty list."""
    groups = defaultdict(list)
    for key, value in entries:
        groups[key].append(value)
    return groups


def to_frames(seconds: float) -> int:
    """The nearest tick of the clock. Halves go up, whichever way the float was rounded."""
    return math.floor(seconds * FRAMES_PER_SECOND + 0.5 + 1e-6)


def to_seconds(frames: float) -> float:
    return frames / FRAMES_PER_SECOND


def normal_text(text: str) -> str:
    """Editors change spacing and the form of accents, and XML cannot hold control characters."""
    if not text.isprintable():
        text = "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in text)
    return " ".join(unicodedata.normalize("NFC", text).split())


def sign_language_code(text: str) -> str | None:
    """The ISO 639-3 code of the sign language that a tag such as `ase` or `sgn-US` stands for, or else None."""
    import langcodes

    tag = text.strip()
    code = langcodes.Language.get(tag).language if langcodes.tag_is_valid(tag) else None
    return code if code in _sign_languages() else None


@cache
def _sign_languages() -> set[str]:
    from langcodes.registry_parser import parse_registry

    return {each["Subtag"] for each in parse_registry() if each["Type"] == "extlang" and each["Prefix"] == ["sgn"]}


@dataclass(frozen=True, order=True, slots=True)
class Span:
    """The frames from `start` up to, and without, `end`."""

    start: int
    end: int

    @classmethod
    def from_seconds(cls, start: float, end: float) -> Self:
        return cls(to_frames(start), to_frames(end))

    @property
    def length(self) -> int:
        return self.end - self.start

    def shifted(self, frames: int) -> "Span":
        return Span(self.start + frames, self.end + frames)

    def intersection(self, other: "Span") -> "Span | None":
        start, end = max(self.start, other.start), min(self.end, other.end)
        return Span(start, end) if start < end else None

    def iou(self, other: "Span") -> float:
        shared = self.intersection(other)
        return shared.length / (self.length + other.length - shared.length) if shared else 0.0


@dataclass(frozen=True, slots=True)
class Box:
    """Part of the upright frame, in fractions of its size, so that it holds at any resolution."""

    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True, slots=True)
class File:
    """An input. Keys use the digest alone, so a corpus can move without anything being done again.

    `picture_start` is the seconds from the start of a video file, where subtitles count from, to its first frame.
    """

    path: Path
    digest: str
    picture_start: float = 0.0


@dataclass(frozen=True, slots=True)
class Clip:
    """A stretch of one recording, which exists as video (a file or a folder of images), features or both."""

    name: str
    span: Span
    video: File | None = None
    features: File | None = None
    box: Box | None = None

    @property
    def files(self) -> list[File]:
        return [file for file in (self.video, self.features) if file]


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a video was published, and in which languages. `source_id` is the platform's id.

    `section_start` is the second of the published video at which a part of it begins. `sign_language` is an
    ISO 639-3 code, and `language` is the tag of the text.
    """

    source_id: str | None = None
    url: str | None = None
    channel: str | None = None
    date: str | None = None
    licence: str | None = None
    channel_id: str | None = None
    section_start: float | None = None
    sign_language: str | None = None
    language: str | None = None


@dataclass(frozen=True, slots=True)
class Released:
    """What a release says of the pair that a sentence's cue stands for."""

    id: str
    confidence: float | None


@dataclass(frozen=True, slots=True)
class Sentence:
    """One caption sentence. Its spans are on the clock of its piece.

    `cue` is a hint that decoders may use. `label` is the true time, which only training and evaluation read.
    `index` is the position in the whole video, and `id` is the corpus's own name for the sentence.
    """

    text: str
    index: int
    id: str | None = None
    cue: Span | None = None
    label: Span | None = None
    official_split: str | None = None
    signer: str | None = None
    gloss: str | None = None


@dataclass(frozen=True, slots=True)
class Piece:
    """One long video: its clips, played one after another, and its sentences in order.

    `video` names the clock that users see: the source for part of one file, and the `piece_id` for grouped clips.
    A folder's videos may be renamed, so each has a `recording` that lasts. `duplicate_of` names a better copy.
    If the sentences come from a release, `released` has an entry for each. `encodings` are the digests of other files,
    past or present, that show the same frames at the same times. A split that `is_split_given` is from the user's
    table, and wins over the sentences' official ones. If reviewers have edited its sentences, `as_read` has the texts
    that the captions give.
    """

    piece_id: str
    video: str
    split: str
    clips: tuple[Clip, ...]
    sentences: tuple[Sentence, ...]
    caption_kind: str = "manual"
    recording: str | None = None
    origin: Origin = Origin()
    duplicate_of: str | None = None
    released: tuple[Released, ...] = ()
    encodings: tuple[str, ...] = ()
    is_split_given: bool = False
    as_read: tuple[str, ...] = ()

    @property
    def identity(self) -> str:
        """What the ids of its pairs are made from."""
        return self.recording or self.video

    @property
    def digests(self) -> tuple[str, ...]:
        return tuple(file.digest for clip in self.clips if (file := clip.video or clip.features))

    @property
    def public_id(self) -> str:
        """The name by which anyone who has its one file can know it."""
        return self.origin.source_id or "".join(self.digests)[:DIGEST_ID_LENGTH]

    @property
    def frames(self) -> int:
        return count_frames(self.clips)

    @property
    def texts(self) -> list[str]:
        return [sentence.text for sentence in self.sentences]

    @property
    def cues(self) -> list[Span | None]:
        return [sentence.cue for sentence in self.sentences]

    @property
    def offset(self) -> int:
        """The frame of `video` at which this piece starts."""
        return self.clips[0].span.start

    @property
    def has_video(self) -> bool:
        return all(clip.video for clip in self.clips)

    @property
    def is_absent(self) -> bool:
        return not all(file.path.exists() for clip in self.clips for file in clip.files)

    @property
    def is_labelled(self) -> bool:
        return bool(self.sentences) and all(sentence.label for sentence in self.sentences)

    def seconds_of(self, span: Span) -> tuple[float, float]:
        """The start and the end in `video` of a span on the piece's clock."""
        return to_seconds(self.offset + span.start), to_seconds(self.offset + span.end)

    def split_of(self, sentence: Sentence | None) -> str:
        """The split of a sentence's pair: its official one, unless it has none or the user gave another."""
        return self.split if self.is_split_given or not sentence else sentence.official_split or self.split

    def for_pairs(self, sentence: Sentence | None = None) -> dict[str, Any]:
        """The fields of a sentence's `Pair` that come from the piece."""
        shared = {name: getattr(self, name) for name in ("video", "piece_id", "duplicate_of")}
        shared |= {name: getattr(self.origin, name) for name in PAIR_ORIGIN}
        kind = self.caption_kind if self.sentences else None
        return shared | {"split": self.split_of(sentence), "caption_kind": kind}

    def without_labels(self) -> "Piece":
        return replace(self, sentences=tuple(replace(one, label=None) if one.label else one for one in self.sentences))

    def without_cues(self) -> "Piece":
        return replace(self, sentences=tuple(replace(sentence, cue=None) for sentence in self.sentences))


def count_sentences(pieces: Iterable[Piece]) -> int:
    return sum(len(piece.sentences) for piece in pieces)


def count_frames(clips: Iterable[Clip]) -> int:
    return sum(clip.span.length for clip in clips)


def on_piece_clock(clips: Iterable[Clip]) -> Iterator[tuple[Clip, Span]]:
    """Each of a piece's clips, with the span at which it plays."""
    end = 0
    for clip in clips:
        yield clip, Span(end, end := end + clip.span.length)


def clips_within(clips: Iterable[Clip], span: Span) -> tuple[Clip, ...]:
    """The parts of a piece's clips that a span on the piece's clock covers."""
    parts = ((clip, span.intersection(at), clip.span.start - at.start) for clip, at in on_piece_clock(clips))
    return tuple(Clip(one.name, part.shifted(by), one.video, one.features, one.box) for one, part, by in parts if part)


@dataclass(frozen=True, slots=True)
class Pair:
    """A row of pairs.parquet. `start` and `end` are seconds from the first frame of `video`.

    `raw_confidence` is the aligner's own, where a sample has calibrated `confidence`.
    """

    id: str
    video: str
    index: int
    text: str
    start: float
    end: float
    confidence: float | None
    clip: str | None
    piece_id: str
    split: str
    corrected: bool = False
    caption_kind: str | None = None
    raw_confidence: float | None = None
    duplicate_of: str | None = None
    source_id: str | None = None
    url: str | None = None
    channel: str | None = None
    date: str | None = None
    licence: str | None = None
    sign_language: str | None = None
    language: str | None = None

    def span_in(self, piece: Piece) -> Span:
        return Span.from_seconds(self.start, self.end).shifted(-piece.offset)


@dataclass(frozen=True, slots=True)
class Rejection:
    """A row of rejected.parquet: one sentence, or with no `text` a whole file that gave no sentences.

    `failed` is false where something was left out by judgement, which does not change the exit status. Programs
    decide by the `code`, and never by the wording of the `reason`.
    """

    video: str
    text: str | None
    reason: str
    failed: bool = True
    code: Cause = Cause.BAD_FILE


@dataclass(frozen=True, slots=True)
class FeatureSpec:
    """Everything that decides what a feature vector means. Features with unequal specs are never mixed.

    Row `j` is centred on frame `offset + j * stride`, and a piece of `n` frames has `ceil(n / stride)` rows.
    """

    backbone: str
    dimensions: int
    stride: int
    offset: float
    mode: str | None = None
    weights: str | None = None
    preprocessing: str | None = None

    def rows(self, frames: int) -> int:
        return -(-frames // self.stride)
