"""Each video's transcript, made once in parts and then read from the workspace."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from sslsdata.corpora.folder.options import DEFAULT_SPEECH_MODEL, CaptionOptions
from sslsdata.errors import UsageError
from sslsdata.progress import track
from sslsdata.records import FRAMES_PER_SECOND, Clip, Piece, Span
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Seat, Workers
from sslsdata.speech.words import Word
from sslsdata.store.cache import Cache
from sslsdata.store.keys import key_of
from sslsdata.store.sources import current_digest, unchanged_videos
from sslsdata.store.workspace import Workspace
from sslsdata.video.sound import has_sound, read_sound

# Raise this when transcripts change.
_VERSION = 1
# A part bounds a worker's memory and the work that a stopped run loses, and lets workers share a long video.
PART_FRAMES = 600 * FRAMES_PER_SECOND
_RUN_ON_FRAMES = 32 * FRAMES_PER_SECOND
_MODULES = ("torch", "transformers", "silero_vad")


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
        # In a worker, a missing module would only fail each video.
        if missing and (absent := [name for name in _MODULES if not find_spec(name)]):
            raise UsageError(f'--speech needs {absent[0]}. In the sslsdata folder, run: pip install ".[speech]"')
        results: dict[str, Failure | None] = {}
        for part, result in track(run_tasks(self._store, missing, workers), "Transcribing speech", len(missing)):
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
            with suppress(OSError):  # Readers may lack the right to write.
                self._cache.write(key, digest)
        return digest

    def _parts(self, piece: Piece) -> list[_Part]:
        clip = piece.clips[0]
        if not clip.video or not is_audible(self.workspace, clip):
            return []
        starts = range(0, clip.span.end, PART_FRAMES)
        return [_Part(clip, at, key_of("speech", _VERSION, self._identity, clip.video, at)) for at in starts]

    def _store(self, part: _Part, seat: Seat) -> None:
        # It loads torch.
        from sslsdata.speech.whisper import transcribe

        assert part.clip.video
        span = Span(part.start, min(part.start + PART_FRAMES + _RUN_ON_FRAMES, part.clip.span.end))
        with unchanged_videos(self.workspace, [part.clip]):
            samples = read_sound(part.clip.video.path, span)
        words = transcribe(self.model, samples, seat, until_frame=PART_FRAMES)
        rows = [(word.text, part.start + word.span.start, part.start + word.span.end) for word in words]
        self._cache.write(part.key, rows)


def is_audible(workspace: Workspace, clip: Clip) -> bool:
    """Whether the clip's video has a sound track."""
    if not clip.video:
        return False
    cache, key = Cache(workspace, "speech"), key_of("has sound", clip.video)
    if (known := cache.read(key)) is None:
        known = has_sound(clip.video.path)
        with suppress(OSError):  # Readers may lack the right to write.
            cache.write(key, known)
    return known
