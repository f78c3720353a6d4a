"""What every decoder gives, a span and its confidence, and the blind baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

import numpy as np

from sslsdata.errors import BadFileError, Cause
from sslsdata.records import Span, to_seconds

_MIN_FRAMES_PER_SENTENCE = 4
_MAX_CHARACTERS_PER_SECOND = 120


@dataclass(frozen=True, slots=True)
class Placement:
    """`confidence` is the chance of an IoU of 0.5 or more with the true span, or None for a decoder that has none."""

    span: Span
    confidence: float | None = None


def outside_reason(cue: Span | None, frames: int) -> str | None:
    """Why a video of this length cannot show a cue, if it cannot."""
    if cue and cue.start >= frames:
        start, end = to_seconds(cue.start), to_seconds(frames)
        return f"the cue starts at {start:.2f} s, past the end of the video at {end:.2f} s"
    if cue and cue.end <= 0:
        return f"the cue ends at {to_seconds(cue.end):.2f} s, before the video starts"
    return None


def require_room(texts: Sequence[str], frames: int, cues: Sequence[Span | None] = ()) -> None:
    """Refuses captions that nobody could sign in the time: they belong to another video, or to a longer one."""
    texts = [text for text, cue in zip_longest(texts, cues) if not outside_reason(cue, frames)]
    characters, seconds = sum(map(len, texts)), to_seconds(frames)
    if frames < _MIN_FRAMES_PER_SENTENCE * len(texts) or characters > _MAX_CHARACTERS_PER_SECOND * seconds:
        raise BadFileError(
            f"more sentences than can fit: {len(texts):,} with {characters:,} characters in {seconds:g} s of video",
            Cause.TOO_MUCH_TEXT,
        )


def proportional_spans(texts: Sequence[str], frames: int) -> list[Span]:
    """Spans that tile the video, each in proportion to its sentence's characters and at least one frame long."""
    if not texts:
        return []
    characters = np.cumsum([0, *(max(len(text), 1) for text in texts)])
    order = np.arange(len(characters))
    spare = np.rint(characters * frames / characters[-1]).astype(int) - order
    edges = np.minimum(np.maximum.accumulate(spare), max(frames - len(texts), 0)) + order
    return [Span(start, end) for start, end in pairwise(edges.tolist())]
