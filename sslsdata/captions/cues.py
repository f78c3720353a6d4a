"""What every caption reader gives: text with optional times, in seconds as the file has them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sslsdata.errors import BadFileError
from sslsdata.records import MAX_SENTENCES_PER_VIDEO

# No sentence runs across a longer silence.
MAX_SILENCE_SECONDS = 3.0

_SENTENCE_END = re.compile(r"[.!?…。！？｡।॥؟۔።։][\"'”’»«“)\]」』）]*$")


@dataclass(frozen=True, slots=True)
class Cue:
    """`problem` says why the cue cannot be used. Such a cue keeps its place, so that it can be reported.

    `is_failure` is false where it is left out by judgement. `track` is what tells it from cues shown at the same time.
    """

    text: str
    seconds: tuple[float, float] | None = None
    problem: str | None = None
    is_failure: bool = True
    is_sung: bool = field(default=False, compare=False)
    track: str = field(default="", compare=False)


def timed_cue(text: str, start: float, end: float, *, where: str) -> Cue:
    if end < start:
        return Cue(text, problem=f"{where}: it ends at {end:g} s, before its start at {start:g} s")
    return Cue(text, (start, end))


def in_time_order(cues: Sequence[Cue]) -> list[Cue]:
    """A cue without times stays behind the one that it follows in the file."""
    starts = []
    start = -math.inf
    for cue in cues:
        start = cue.seconds[0] if cue.seconds else start
        starts.append(start)
    return [cues[position] for position in sorted(range(len(cues)), key=starts.__getitem__)]


def follows_closely(before: Cue, cue: Cue) -> bool:
    return bool(before.seconds and cue.seconds and cue.seconds[0] - before.seconds[1] <= MAX_SILENCE_SECONDS)


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-8:].rstrip()))


def check_count(sentences: int, source: str) -> None:
    if sentences > MAX_SENTENCES_PER_VIDEO:
        raise BadFileError(
            f"{source} has more than {MAX_SENTENCES_PER_VIDEO:,} sentences, the limit for one video. "
            "Split the video and its captions"
        )


def is_unspaced(character: str) -> bool:
    """Whether this belongs to Chinese or Japanese, which put no space between words. Korean is wide too, but does."""
    return unicodedata.east_asian_width(character) in "WF" and not "가" <= character <= "힣"


def join_lines(lines: Iterable[str]) -> str:
    """One line with single spaces, and none where a line break fell inside Chinese or Japanese text."""
    parts: list[str] = []
    for line in lines:
        if line := " ".join(line.split()):
            spaced = parts and not (is_unspaced(parts[-1][-1]) and is_unspaced(line[0]))
            parts.append(" " + line if spaced else line)
    return "".join(parts)
