"""What every caption reader gives: text with optional times, and the clocks that those may be on."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from sslsdata.corpus.captions.text import note
from sslsdata.corpus.captions.times import Notation, parse_seconds
from sslsdata.errors import BadFileError, Cause
from sslsdata.records import MAX_SENTENCES_PER_VIDEO

# No sentence runs across a longer silence.
MAX_SILENCE_SECONDS = 3.0

# The marks that end a sentence without a space after them. Indian scripts are often typed with `|` for the danda.
STOP = r"[。！？｡।॥؟۔።፧։។៕။᠃᙮།\u037e]|(?:(?<=[ऀ-୿])|(?<=[ऀ-୿] ))\|+"
# For a character class: the marks that may follow any sentence's end.
CLOSERS = "\"'”’»«“)\\]」』）》〉】｣〟"
# Thai and Lao have full stops only in abbreviations.
_SENTENCE_END = re.compile(rf"(?:(?<![ก-໿])\.|[!?…]|{STOP})[{CLOSERS}]*$")

# Broadcasters start a programme's timecode at one of these.
BROADCAST_HOURS = (1, 10)
# Live subtitles may be this late, and the aligner copes with that.
_SLACK_SECONDS = 150
# Nobody signs outside these bounds, in seconds for a character of the caption. How2Sign's median is 0.07.
_FASTEST, _SLOWEST = 1 / 60, 0.7


@dataclass(frozen=True, slots=True)
class Cue:
    """A caption's text, with its start and end in seconds if it has any.

    `problem` says why it cannot be used, and `code` is then that of its row in rejected.parquet. `track` is what tells
    it from cues shown at the same time.
    """

    text: str
    seconds: tuple[float, float] | None = None
    problem: str | None = None
    code: Cause = Cause.BAD_CAPTION
    is_sung: bool = field(default=False, compare=False)
    track: str = field(default="", compare=False)

    @property
    def is_failure(self) -> bool:
        """Whether its problem is a fault of the input. Other cues are left out by judgement."""
        return self.code == Cause.BAD_CAPTION


def timed_cue(text: str, start: float, end: float, *, where: str) -> Cue:
    if end < start:
        return Cue(text, problem=f"{where}: it ends at {end:g} s, before its start at {start:g} s")
    return Cue(text, (start, end))


def parsed_cue(text: str, start: str, end: str, notation: Notation, where: str) -> Cue:
    """From times as they are written. If one cannot be read, that is the cue's problem."""
    try:
        return timed_cue(text, *(round(parse_seconds(time, notation), 6) for time in (start, end)), where=where)
    except BadFileError as error:
        return Cue(text, problem=f"{where}: {error}")


def in_time_order(cues: Sequence[Cue]) -> list[Cue]:
    """A cue without times stays behind the one that it follows in the file."""
    start = -math.inf
    starts = [start := cue.seconds[0] if cue.seconds else start for cue in cues]
    return [cues[position] for position in sorted(range(len(cues)), key=starts.__getitem__)]


def follows_closely(before: Cue, cue: Cue, most_seconds: float = MAX_SILENCE_SECONDS) -> bool:
    return bool(before.seconds and cue.seconds and cue.seconds[0] - before.seconds[1] <= most_seconds)


def extent(cues: Sequence[Cue]) -> tuple[float, float]:
    """From the first start to the last end."""
    times = [time for cue in cues for time in cue.seconds or ()]
    return min(times), max(times)


def merged(cues: Sequence[Cue], join: Callable[[Cue, Cue], str | None]) -> list[Cue]:
    """Makes one cue of any two neighbours for which `join` gives a text."""
    kept: list[Cue] = []
    for cue in cues:
        if kept and follows_closely(kept[-1], cue) and (text := join(kept[-1], cue)):
            cue = replace(cue, text=text, seconds=extent([kept.pop(), cue]))
        kept.append(cue)
    return kept


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-8:].rstrip()))


def check_count(count: int, source: str, unit: str = "sentences", most: int = MAX_SENTENCES_PER_VIDEO) -> None:
    if count > most:
        reason = f"{source} has more than {most:,} {unit}, the limit for one video. Split the video and its captions"
        raise BadFileError(reason, Cause.TOO_MUCH_TEXT)


def too_short(text: str, seconds: float) -> str | None:
    """Why so short a time cannot be the truth about this sentence, if it cannot."""
    if seconds < _FASTEST * len(text):
        return f"its time is too short for its text: {seconds:.2f} s for {len(text)} characters"
    return None


def shifted(cues: Sequence[Cue], seconds: float, factor: float = 1) -> list[Cue]:
    """The times are first multiplied by `factor`."""
    return [
        replace(cue, seconds=(round(cue.seconds[0] * factor + seconds, 6), round(cue.seconds[1] * factor + seconds, 6)))
        if cue.seconds and (seconds or factor != 1)
        else cue
        for cue in cues
    ]


def from_programme_start(cues: Sequence[Cue], length: float, name: str) -> list[Cue]:
    """Takes a broadcaster's hours off, where only that brings the cues into a video of this length."""
    starts = [cue.seconds[0] for cue in cues if cue.seconds]

    def inside(hours: int) -> int:
        return sum(-_SLACK_SECONDS <= start - 3600 * hours <= 1.05 * length + _SLACK_SECONDS for start in starts)

    # The first subtitle may name the programme, at zero.
    enough = max(inside(0) + 1, len(starts) - 1 - len(starts) // 20)
    for hours in BROADCAST_HOURS if enough <= len(starts) else ():
        if inside(hours) >= enough:
            note(f"Times were counted from {hours:02}:00:00, as broadcasters do", name)
            return shifted(cues, -3600 * hours)
    return list(cues)


def in_seconds(cues: Sequence[Cue], length: float, name: str) -> list[Cue]:
    """For a table, whose numbers have no unit. They are milliseconds if only those suit both the text and the video."""
    timed = [(*cue.seconds, len(cue.text)) for cue in cues if cue.seconds and cue.text]
    if not timed:
        return list(cues)
    last, duration = max(end for _, end, _ in timed), median(end - start for start, end, _ in timed)
    pace = median((end - start) / characters for start, end, characters in timed)
    is_too_slow = last > 1.5 * length and pace > _SLOWEST and duration > 20
    if is_too_slow and duration >= 500 and pace / 1000 >= _FASTEST and last / 1000 <= 1.05 * length + _SLACK_SECONDS:
        note("Times were read as milliseconds", name)
        return shifted(cues, 0, factor=0.001)
    if is_too_slow or (len(timed) > 1 and last < _FASTEST / 4 * sum(characters for *_, characters in timed)):
        problem = (
            f"the times of {name} run to {last:g} in a video of {length:g} s, so they may be frames, milliseconds or "
            "some other unit. Give seconds, or name the columns start_ms and end_ms"
        )
        return [Cue(cue.text, problem=problem) for cue in cues]
    return list(cues)
