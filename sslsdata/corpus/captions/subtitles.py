"""From what is on the screen to each line once: markup, the repeats of rolling captions, and cues shown together."""

import bisect
import functools
import html
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from html.entities import html5
from operator import attrgetter
from statistics import fmean, mode
from typing import NamedTuple

from sslsdata.corpus.captions.cues import Cue, ends_sentence, extent, follows_closely, merged
from sslsdata.corpus.captions.text import is_unspaced, join_lines
from sslsdata.errors import BadFileError

WORD_TIME = re.compile(r"<(?:\d+:)?\d\d:\d\d[.,]\d+>")

# Only tags that subtitle formats have, so that `a < b and c > d` is text.
_TAG = re.compile(
    r"<r[tp]>[^<]*(?:</r[tp]>)?"
    r"|</? ?(?:[ibusc]|em|strong|ruby|rb|sub|sup)(?:\.[\w.#-]+)? ?>"
    r"|</?(?:v|lang|font|span|div|p)(?:[. ][^<>]{0,200})?>"
    r"|\{\\[^{}]*\}|\{/?[ibu]\}|\{y:\w+\}|" + WORD_TIME.pattern,
    re.IGNORECASE,
)
_LINE_BREAK = re.compile(r"(?i:<br ?/?>)|\\N")
# FFmpeg writes these when it converts closed captions. A Windows path has none.
_HARD_SPACE = re.compile(r"(\b[A-Z]:\\\S*)|\\h")
_ENTITY = re.compile(r"&(?:amp;)?(#?\w{1,30};)")
INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\xad\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]")

# Too short to read. YouTube puts such a cue between two lines, to scroll.
FLASH_SECONDS = 0.1
MAX_GAP_SECONDS = 0.25
# A whole line of this length is not repeated by chance at the top of the next cue.
TELLING_LINE_CHARACTERS = 12
# Nor is a cue of this many words said again without a break on the screen.
TELLING_CUE_WORDS = 5

# Fewer cues than this on top of the others are signs in the scene, or people who talk at once.
SECOND_TRACK_SHARE = 0.3
MOST = 0.8
_EDGE_SECONDS = 0.05


def plain_lines(text: str) -> list[str]:
    """The lines of a cue that are not blank, without tags and entities."""
    text = _TAG.sub("", _LINE_BREAK.sub("\n", text)).replace("\xad\n", "")
    text = _HARD_SPACE.sub(lambda found: found[1] or " ", text)
    text = INVISIBLE.sub("", _ENTITY.sub(_character, text))
    # Times inside a cue follow its characters, which must not depend on how accents were typed.
    text = unicodedata.normalize("NFC", text)
    return [" ".join(words) for line in text.split("\n") if (words := line.split())]


def _character(entity: re.Match[str]) -> str:
    # Given an unknown name, html.unescape reads its start, and turns `&notes;` into `¬es;`.
    return html.unescape("&" + entity[1]) if entity[1][0] == "#" else html5.get(entity[1], entity[0])


class _Repeat(NamedTuple):
    """What is left of a cue without the text that it repeats. `is_certain` needs no support from its neighbours."""

    new_lines: list[str]
    continues_line: bool
    is_certain: bool


def unroll(cues: Sequence[Cue]) -> list[Cue]:
    """Cues in time order, with plain lines and each line once. A line that is said twice stays twice."""
    cues = merged(cues, _with_highlight_moved)
    lines = [plain_lines(cue.text) for cue in cues]
    has_word_times = any(WORD_TIME.search(cue.text) for cue in cues)
    repeats = [
        _repeat(cues[at - 1], lines[at - 1], cues[at], lines[at], has_word_times=has_word_times) if at else None
        for at in range(len(cues))
    ]
    kept: list[Cue] = []
    for _, positions in itertools.groupby(range(len(cues)), key=lambda at: repeats[at] is None):
        run = [(at, repeats[at]) for at in positions]
        rolls = sum(bool(repeat and repeat.new_lines) for _, repeat in run) >= 2
        for at, repeat in run:
            cue = cues[at]
            if not repeat or not (rolls or repeat.is_certain):
                kept.append(replace(cue, text="\n".join(lines[at])))
            elif repeat.continues_line:
                *earlier, last = kept[-1].text.split("\n")
                grown = [*earlier, join_lines([last, repeat.new_lines[0]]), *repeat.new_lines[1:]]
                kept[-1] = replace(kept[-1], text="\n".join(grown), seconds=extent([kept[-1], cue]))
            elif repeat.new_lines:
                kept.append(replace(cue, text="\n".join(repeat.new_lines)))
    return kept


def _with_highlight_moved(before: Cue, cue: Cue) -> str | None:
    """Whisper and its like write a cue again for each word and each pause, and only a highlight moves on."""
    if cue.text == before.text or WORD_TIME.search(before.text + cue.text):
        return None
    old, new = _highlight_at(before.text), _highlight_at(cue.text)
    has_moved = (new >= max(old, 0) or new < 0 <= old) and follows_closely(before, cue, MAX_GAP_SECONDS)
    is_same = has_moved and plain_lines(cue.text) == plain_lines(before.text)
    return (before if new < 0 else cue).text if is_same else None


def _highlight_at(text: str) -> int:
    """How many characters stand before the last change of style, or -1. A colour on all of a cue is a speaker's."""
    parts = list(filter(None, _TAG.split(text)))
    return len("".join(parts[:-1])) if len(parts) > 1 or text.startswith(("<u>", "<b>", "{\\u1")) else -1


def one_at_a_time(cues: Sequence[Cue]) -> list[Cue]:
    """Where most lines stay on screen beside the next, as YouTube's automatic ones do, each ends when that comes."""
    timed = [(at, *cue.seconds) for at, cue in enumerate(cues) if cue.seconds and cue.text]
    cut = {at: (a, c) for (at, a, b), (_, c, d) in itertools.pairwise(timed) if a < c < b <= d}
    is_rolling = 2 * len(cut) >= len(timed)
    return [replace(cue, seconds=cut[at]) if is_rolling and at in cut else cue for at, cue in enumerate(cues)]


def join_halves(cues: Sequence[Cue], *, is_stream: bool) -> list[Cue]:
    """A cue that stays on screen over the edge of a stream's segment is written on both sides of it."""
    kept: list[Cue] = []
    shown: dict[str, int] = {}
    for cue in cues:
        is_telling = is_stream or len(cue.text.split()) >= TELLING_CUE_WORDS or len(cue.text.encode()) >= 30
        if is_telling and (at := shown.get(cue.text)) is not None and follows_closely(kept[at], cue, 0.0015):
            kept[at] = replace(cue, seconds=extent([kept[at], cue]))
        else:
            shown[cue.text] = len(kept)
            kept.append(cue)
    return kept


def _repeat(before: Cue, shown: list[str], cue: Cue, lines: list[str], *, has_word_times: bool) -> _Repeat | None:
    if not (before.seconds and cue.seconds and shown and lines) or cue.seconds[0] > before.seconds[1] + MAX_GAP_SECONDS:
        return None
    if lines == shown and cue.seconds[0] - before.seconds[0] < 0.001:
        return _Repeat([], continues_line=False, is_certain=True)
    if WORD_TIME.search(cue.text.partition("\n")[0]):
        return None  # A line has word times when it is new.
    is_flash = cue.seconds[1] - cue.seconds[0] <= FLASH_SECONDS
    follows_flash = before.seconds[1] - before.seconds[0] <= FLASH_SECONDS
    for count in range(min(len(shown), len(lines), 4), 0, -1):
        carried, last, line = shown[-count:], shown[-1], lines[count - 1]
        if carried[:-1] != lines[: count - 1] or not line.startswith(last):
            continue
        if added := line[len(last) :]:
            if added[0] == " " or is_unspaced(added[0]):
                return _Repeat([added.strip(), *lines[count:]], continues_line=True, is_certain=False)
            continue
        is_telling = lines != shown and len("".join(carried)) >= TELLING_LINE_CHARACTERS
        is_scrolled = has_word_times and (lines != shown or bool(WORD_TIME.search(before.text)))
        is_certain = is_flash or is_telling or is_scrolled or (follows_flash and lines != shown)
        return _Repeat(lines[count:], continues_line=False, is_certain=is_certain)
    return None


def with_runs(cues: Sequence[Cue]) -> list[Cue]:
    """For cues in the order of the file. Those without a track get one, and another wherever time goes back."""
    marked, run, start = [], 0, -1e12
    for cue in cues:
        if cue.seconds:
            run, start = run + (cue.seconds[0] < start), cue.seconds[0]
        marked.append(replace(cue, track=str(run)) if run and not cue.track else cue)
    return marked


def as_one_track(cues: Sequence[Cue], name: str) -> list[Cue]:
    """For cues in time order that still have their lines. Those with the same times are the lines of one caption.

    Raises BadFileError if they are two tracks or languages.
    """
    timed = [cue for cue in cues if cue.seconds and cue.text]
    examples = (timed[min(others)] for others in _on_top(timed) if len(others) >= SECOND_TRACK_SHARE * len(timed))
    if timed and (example := next(examples, None) or _translated(timed)) and example.seconds:
        raise BadFileError(
            f"{name} has two tracks or languages on screen together, or a clock that starts again, as at "
            f"{example.seconds[0]:.1f} s: {example.text[:80]!r}. Save each as a file of its own, such as NAME.en.srt, "
            "and choose with --language"
        )
    return merged(cues, lambda a, b: f"{a.text}\n{b.text}".strip() if a.track == b.track and _coincide(a, b) else "")


def _coincide(cue: Cue, other: Cue) -> bool:
    return min(_overlap(cue, other), _overlap(other, cue)) > MOST


def split_overlays(cues: Sequence[Cue]) -> tuple[list[Cue], list[Cue]]:
    """The running text, and the cues that come and go on top of it."""
    aside = set().union(*_on_top(cues))
    shown = (0.0, 0.0)
    for at, cue in enumerate(cues):
        if cue.seconds and at not in aside:
            if shown[0] + _EDGE_SECONDS < cue.seconds[0] and cue.seconds[1] < shown[1] - _EDGE_SECONDS:
                aside.add(at)
            else:
                shown = cue.seconds
    return [cue for at, cue in enumerate(cues) if at not in aside], [cues[at] for at in sorted(aside)]


def _on_top(cues: Sequence[Cue]) -> Iterator[set[int]]:
    """By track and then by script, the cues of an unusual kind that are mostly shown together with the usual ones."""
    for kinds in ([cue.track or "0" for cue in cues], [_script(cue.text) for cue in cues]) if cues else ():
        usual, found = mode(kinds), set()
        others = [cue for cue, kind in zip(cues, kinds, strict=True) if kind == usual and cue.seconds]
        for at, cue in enumerate(cues):
            if kinds[at] != usual and cue.seconds:
                near = bisect.bisect(others, cue.seconds, key=attrgetter("seconds"))
                if sum(_overlap(cue, other) for other in others[max(near - 1, 0) : near + 5]) > 0.5:
                    found.add(at)
        yield found


def _overlap(cue: Cue, other: Cue) -> float:
    """The share of a cue's time during which the other is shown too."""
    (start, end), (first, last) = cue.seconds or (0, 0), other.seconds or (0, 0)
    return max(min(end, last) - max(start, first), 0) / (end - start or 1)


def _translated(cues: Sequence[Cue]) -> Cue | None:
    """An example, if most of what is on screen has two halves that are in two scripts, or end their sentences alike."""
    screens = merged(cues, lambda a, b: f"{a.text}\0{b.text}" if _coincide(a, b) else None)
    doubled = [(screen, halves) for screen in screens if (halves := _halves(screen.text))]
    if len(doubled) < max(2, 0.6 * len(screens)):
        return None
    pairs = [halves for _, halves in doubled]
    in_two_scripts = sum(_script(first) != _script(second) for first, second in pairs) >= MOST * len(pairs)
    ending = [(first, second) for first, second in pairs if ends_sentence(first) or ends_sentence(second)]
    ends_alike = sum(ends_sentence(first) and ends_sentence(second) for first, second in ending) >= MOST * len(ending)
    # Closed captions have a cue for each line too, but their second lines are in capitals or go on in lower case.
    are_cues = fmean("\0" in cue.text and b[0].isupper() and not b.isupper() for cue, (_, b) in doubled) >= 0.5
    # Two whole sentences may share a cue. But none begins in lower case after a full stop, where others have capitals.
    is_telling = any(second[0].islower() for _, second in ending) and any(second[0].isupper() for _, second in pairs)
    is_mixed = len(ending) >= 2 and any(not ends_sentence(a) and (a[0] + b[0]).isupper() for a, b in pairs)
    if in_two_scripts or (ends_alike and (are_cues or is_telling or is_mixed or len(ending) >= 4)):
        return replace(doubled[0][0], text="\n".join(pairs[0]))
    return None


def _halves(screen: str) -> tuple[str, str] | None:
    """NUL separates cues that are shown together. None for the turns of a dialogue, and for a line of sounds."""
    lines = screen.split("\0" if "\0" in screen else "\n")
    if len(lines) < 2 or any(line[0] in "-‐–—>[(（［♪#" or line[-1] == ":" for line in lines):
        return None
    middle = next((at for at in range(1, len(lines)) if _script(lines[at]) != _script(lines[0])), len(lines) // 2)
    return " ".join(lines[:middle]), " ".join(lines[middle:])


@functools.lru_cache(maxsize=4096)
def _script(text: str) -> str:
    """That of most letters, where any other counts for more than the Latin ones of a name."""
    letters = "" if text.isascii() else filter(str.isalpha, text[:200])
    counts = Counter("CJK" if is_unspaced(each) else unicodedata.name(each, "").partition(" ")[0] for each in letters)
    return max(counts, key=lambda script: counts[script] * (1 if script == "LATIN" else 4), default="LATIN")
