"""What every decoder gives: a span for a sentence, and how far to trust it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sslsdata.errors import BadFileError
from sslsdata.records import Span, to_seconds

_MIN_FRAMES_PER_SENTENCE = 4
_MAX_CHARACTERS_PER_SECOND = 120


@dataclass(frozen=True, slots=True)
class Placement:
    """`confidence` is the chance of an IoU of 0.5 or more with the true span, or None for a decoder that has none."""

    span: Span
    confidence: float | None = None


def require_room(texts: Sequence[str], frames: int) -> None:
    """Refuses captions that nobody could sign in the time: they belong to another video, or to a longer one."""
    characters, seconds = sum(map(len, texts)), to_seconds(frames)
    if frames < _MIN_FRAMES_PER_SENTENCE * len(texts) or characters > _MAX_CHARACTERS_PER_SECOND * seconds:
        raise BadFileError(
            f"more sentences than can fit: {len(texts):,} with {characters:,} characters in {seconds:g} s of video"
        )
