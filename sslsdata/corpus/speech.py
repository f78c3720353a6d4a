"""Each video's transcript, a list of timed words that is made once and then read from the workspace."""

import glob
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Self

from sslsdata.corpus.captions.cues import Cue, ends_sentence
from sslsdata.corpus.captions.sentences import regroup
from sslsdata.corpus.options import DEFAULT_SPEECH_MODEL, BuildOptions, CaptionOptions
from sslsdata.errors import Cause, require_extra
from sslsdata.records import FRAMES_PER_SECOND, Clip, Piece, Rejection, Sentence, Span, to_seconds
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.store.cache import Cache
from sslsdata.store.keys import key_of
from sslsdata.store.pairs import VerdictRow
from sslsdata.store.pieces import read_pieces
from sslsdata.store.sources import current_digest, unchanged_videos
from sslsdata.store.workspace import Workspace
from sslsdata.video.tracks import has_sound, read_sound

# Where Whisper leaves the punctuation out, sentences end at pauses of this length.
_PHRASE_PAUSE_FRAMES = 10

# Raise this when transcripts change.
_VERSION = 1
# A part bounds a worker's memory and the work that a stopped run loses, and lets workers share a long video.
PART_FRAMES = 600 * FRAMES_PER_SECOND
_RUN_ON_FRAMES = 32 * FRAMES_PER_SECOND

# One example is enough, and a corpus without sound should not have every file opened on each run.
_MOST_FILES_OPENED = 50


@dataclass(frozen=True, slots=True)
class Word:
    """`text` keeps its punctuation, and the space before it in scripts that have spaces."""

    text: str
    span: Span

    @property
    def ends_sentence(self) -> bool:
        return ends_sentence(self.text)


def sentences_of(words: Sequence[Word]) -> tuple[Sentence, ...]:
    """For a video without captions. Phrases are regrouped just as the cues of subtitles are."""
    ends = [
        at
        for at, (word, following) in enumerate(itertools.pairwise(words), start=1)
        if word.ends_sentence or following.span.start - word.span.end >= _PHRASE_PAUSE_FRAMES
    ]
    phrases = [words[first:last] for first, last in itertools.pairwise([0, *ends, len(words)]) if first < last]
    cues = [
        Cue(text, (to_seconds(phrase[0].span.start), to_seconds(phrase[-1].span.end)))
        for phrase in phrases
        if (text := " ".join("".join(word.text for word in phrase).split()))
    ]
    return tuple(
        Sentence(cue.text, index, cue=cue.seconds and Span.from_seconds(*cue.seconds))
        for index, cue in enumerate(regroup(cues))
    )


@dataclass(frozen=True)
class _Part:
    clip: Clip
    start: int
    key: str


@dataclass(frozen=True)
class Transcripts:
    """`model` is a hub id or an absolute path. The pieces are those of a folder, each of which is one whole video."""

    workspace: Workspace
    model: str

    @classmethod
    def asked_for(cls, workspace: Workspace, options: CaptionOptions | None) -> Self | None:
        return cls(workspace, options.speech_model or DEFAULT_SPEECH_MODEL) if options and options.speech else None

    def compute(self, pieces: Sequence[Piece], workers: Workers) -> dict[str, Failure | None]:
        """Transcribes whatever is missing. By video, the result has each that took work, and why it failed."""
        parts = {part.key: part for piece in pieces for part in self._parts(piece)}
        missing = [part for part in parts.values() if self._cache.read(part.key) is None]
        for module in ("silero_vad", "transformers") if missing else ():
            require_extra(module)
        results: dict[str, Failure | None] = {}
        for part, result in run_tasks(self._store, missing, workers, "Transcribing speech"):
            results[part.clip.name] = results.get(part.clip.name) or result
        return results

    def key(self, piece: Piece) -> str | None:
        """None unless there is a whole transcript with some words in it."""
        return key_of("transcript", [part.key for part in self._parts(piece)]) if self.words(piece) else None

    def words(self, piece: Piece) -> list[Word]:
        """Empty unless every part is stored."""
        words: list[Word] = []
        for part in self._parts(piece):
            if (rows := self._cache.read(part.key)) is None:
                return []
            # A part may begin in the middle of a word, so the one before runs on to a pause.
            heard = words[-1].span.end if words else 0
            words += [Word(text, Span(start, end)) for text, start, end in rows if start + end >= 2 * heard]
        return words

    @property
    def _cache(self) -> Cache:
        return Cache(self.workspace, "speech")

    @cached_property
    def _identity(self) -> str:
        """A folder counts by its files. What it transcribed is still found when it is away."""
        folder, key = Path(self.model), key_of("speech model", self.model)
        if not (folder.is_absolute() and folder.is_dir()):
            return self._cache.read(key) or self.model
        if (digest := current_digest(self.workspace, folder)) != self._cache.read(key):
            self._cache.write(key, digest)
        return digest

    def _parts(self, piece: Piece) -> list[_Part]:
        clip = piece.clips[0]
        if not clip.video or not is_audible(self.workspace, clip):
            return []
        starts = range(0, clip.span.end, PART_FRAMES)
        return [_Part(clip, at, key_of("speech", _VERSION, self._identity, clip.video, at)) for at in starts]

    def _store(self, part: _Part, device: Device) -> None:
        # It loads torch.
        from sslsdata.corpus.whisper import transcribe

        assert part.clip.video
        span = Span(part.start, min(part.start + PART_FRAMES + _RUN_ON_FRAMES, part.clip.span.end))
        with unchanged_videos(self.workspace, [part.clip]):
            samples = read_sound(part.clip.video.path, span)
        words = transcribe(self.model, samples, device, until_frame=PART_FRAMES)
        rows = [(word.text, part.start + word.span.start, part.start + word.span.end) for word in words]
        self._cache.write(part.key, rows)


def is_audible(workspace: Workspace, clip: Clip) -> bool:
    """Whether the clip's video has a sound track."""
    video = clip.video
    return bool(video and Cache(workspace, "speech").get(key_of("has sound", video), lambda: has_sound(video.path)))


def suggest_speech(workspace: Workspace, verdicts: Sequence[VerdictRow], rejected: Sequence[Rejection]) -> list[str]:
    corpus = workspace.recall("corpus", BuildOptions)
    if not corpus or corpus.corpus != "folder" or corpus.speech:
        return []
    doubted = {row.piece_id for row in verdicts if not row.is_borne_out and row.verdict != "no signer"}
    for piece in read_pieces(workspace):
        if (piece.piece_id in doubted or not piece.sentences) and is_audible(workspace, piece.clips[0]):
            gain = "times its sentences by when they were spoken" if piece.sentences else "takes its text from that"
            return [f"  {piece.video} has sound. If the signer interprets speech, --speech {gain}."]
    for name in [row.video for row in rejected if row.code == Cause.NO_CAPTIONS][:_MOST_FILES_OPENED]:
        namesakes = corpus.root.glob(f"{glob.escape(name)}.*") if corpus.root.is_dir() else [corpus.root]
        if any(path.stem == PurePosixPath(name).name and has_sound(path) for path in namesakes):
            return [f"  {name} has sound. If the signer interprets speech, --speech takes its text from that."]
    return []
