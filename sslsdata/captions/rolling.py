"""Undoes rolling captions, in which each cue shows the end of the one before and adds to it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sslsdata.captions.cues import Cue, is_unspaced, join_lines
from sslsdata.captions.markup import WORD_TIME, plain_lines

# Too short to read. YouTube puts such a cue between two lines, to scroll.
FLASH_SECONDS = 0.1
MAX_GAP_SECONDS = 0.25
# A whole line of this length is not repeated by chance at the top of the next cue.
TELLING_LINE_CHARACTERS = 12
# Nor is a cue of this many words said again without a break on the screen.
TELLING_CUE_WORDS = 5


@dataclass(frozen=True)
class _Repeat:
    """What is left of a cue without the text that it repeats. `is_certain` needs no support from its neighbours."""

    new_lines: list[str]
    continues_line: bool
    is_certain: bool


def unroll(cues: Sequence[Cue]) -> list[Cue]:
    """Cues in time order, with plain lines and each line once. A line that is said twice stays twice."""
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
            elif repeat.continues_line and cue.seconds and kept[-1].seconds:
                *earlier, last = kept[-1].text.split("\n")
                grown = [*earlier, join_lines([last, repeat.new_lines[0]]), *repeat.new_lines[1:]]
                kept[-1] = replace(kept[-1], text="\n".join(grown), seconds=(kept[-1].seconds[0], cue.seconds[1]))
            elif repeat.new_lines:
                kept.append(replace(cue, text="\n".join(repeat.new_lines)))
    return kept


def join_halves(cues: Sequence[Cue], *, is_stream: bool) -> list[Cue]:
    """A cue that stays on screen over the edge of a stream's segment is written on both sides of it."""
    kept: list[Cue] = []
    shown: dict[str, int] = {}
    for cue in cues:
        times = kept[shown[cue.text]].seconds if cue.text in shown else None
        is_telling = is_stream or len(cue.text.split()) >= TELLING_CUE_WORDS or len(cue.text.encode()) >= 30
        if times and cue.seconds and is_telling and cue.seconds[0] <= times[1] + 0.0015:
            kept[shown[cue.text]] = replace(cue, seconds=(times[0], max(times[1], cue.seconds[1])))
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
