"""Subtitle files as cues, without markup and without the repeats of rolling captions."""

import html
import itertools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html.entities import html5

import pysubs2

from sslsdata.corpus.captions.cues import Cue, ends_sentence, is_unspaced, join_lines, timed_cue
from sslsdata.corpus.captions.times import Notation, parse_seconds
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


# Word processors turn `-->` into a dash or an arrow.
ARROW = re.compile(r"[-–—]{1,3} ?(?:>|&gt;)|→")
_TIME = re.compile(r"-?\d{1,4}:\d")
_TIMES_WITHOUT_ARROW = re.compile(r"((?:\d+:){1,2}\d+[.,]\d+)\W+((?:\d+:){1,2}\d+[.,]\d+)")
_BROKEN_TIMES = re.compile(r"\d+:\d\d[:.,]\d\d[\d\W]*")
_SETTINGS = re.compile(r"(?:\s*[A-Za-z]+\d?:\S+)*\s*")
_WEBVTT_METADATA = re.compile(
    r"(?:\A\s*|\n[ \t]*\n|\n(?=WEBVTT))(?:WEBVTT|NOTE|STYLE|REGION)(?!\S).*(?:\n(?!.*-->).*\S.*)*"
    r"|\n(?:X-TIMESTAMP-MAP=|Kind: captions|Language: [\w-]+(?=\s*\n\s*\n)).*"
)
_STREAM_TICKS_PER_SECOND = 90_000
_STREAM_CLOCK_SECONDS = 2**33 / _STREAM_TICKS_PER_SECOND


def parse_blocks(text: str, name: str) -> list[Cue]:
    """The cues of SubRip or WebVTT text.

    pysubs2 is not used for these. It adds a cue with mistyped times to the one before, reads WebVTT notes and
    identifiers as speech, and takes a line with two word times for a new cue.
    """
    shifts, notation = _segment_shifts(text, name), Notation.of([text])
    is_webvtt = name.lower().endswith(".vtt") or text.lstrip().startswith("WEBVTT")
    if is_webvtt:
        text = _WEBVTT_METADATA.sub(lambda block: "\n" * block[0].count("\n"), text)
    lines = [line.strip() for line in text.split("\n")]
    filled = [index for index, line in enumerate(lines) if line]
    timings = {index for index in filled if _is_timing(lines[index])}
    is_double_spaced = not any(index + 1 < len(lines) and lines[index + 1] for index in timings)
    # Where cues are numbered and none is missing, a blank line may stand inside one.
    numbers = set() if is_webvtt else {lines[index - 1] for index in timings}
    blocks: list[tuple[Cue, list[str]]] = []
    next_number, shift, last_timing = 1, 0.0, max(timings, default=0)
    for position, index in enumerate(filled):
        line, where = lines[index], f"{name}, line {index + 1}"
        while shifts and shifts[-1][0] < index:
            shift = shifts.pop()[1]
        following = filled[position + 1] if position + 1 < len(filled) else index
        before_times = following != index and following in timings
        opens_block = index == 0 or not lines[index - 1]
        is_next_number = line == str(next_number) and (next_number > 1 or not blocks)
        is_gap = str(next_number) not in numbers and (next_number == 1 or is_webvtt or index < last_timing)
        if index in timings:
            cue = _timing(line, where, notation, shift)
            blocks.append((cue, [cue.text] if cue.text else []))
        elif before_times and following == index + 1 and (opens_block or is_next_number):
            next_number = int(line[:9]) + 1 if line.isdecimal() else next_number
        elif is_next_number and opens_block:
            next_number += 1
            if not before_times and not _BROKEN_TIMES.fullmatch(lines[following]):
                blocks.append((Cue("", problem=f"{where}: cue {line} has no line of the form START --> END"), []))
        elif _BROKEN_TIMES.fullmatch(line) and (
            opens_block or lines[index - 1] == str(next_number - 1) or len(line) > 8
        ):
            blocks.append((Cue("", problem=f"{where}: {line!r} is not of the form START --> END"), []))
        elif opens_block and not is_double_spaced and _is_another_cue(line, blocks, is_gap):
            blocks.append((Cue("", problem=f"{where}: it has no line of the form START --> END"), [line]))
        elif blocks:
            blocks[-1][1].append(line)
    if filled and not timings:
        raise BadFileError(
            f"{name} has no line of the form 00:00:01,000 --> 00:00:02,000. "
            "If it is plain text with one sentence a line, give it the extension .txt"
        )
    return [replace(cue, text="\n".join(body)) for cue, body in blocks]


def _is_another_cue(line: str, blocks: Sequence[tuple[Cue, list[str]]], blank_ends_cue: bool) -> bool:
    """Whether text after a blank line has lost its times, and is neither a title nor the rest of the cue above."""
    if not blocks:
        return ends_sentence(line)
    body = blocks[-1][1]
    return blank_ends_cue and bool(body) and (ends_sentence(body[-1]) or not line[0].islower())


def _segment_shifts(text: str, name: str) -> list[tuple[int, float]]:
    """The segments of a stream may each have their own clock. Gives their lines and shifts, the last one first."""
    origins = []
    for index, line in enumerate(text.split("\n") if "X-TIMESTAMP-MAP" in text else ()):
        if line.lstrip().startswith("X-TIMESTAMP-MAP"):
            ticks, local = re.search(r"MPEGTS: ?(\d{1,15})", line), re.search(r"LOCAL: ?([\d:.]+)", line)
            if not ticks or not local:
                raise BadFileError(f"{name}, line {index + 1}: its X-TIMESTAMP-MAP lacks MPEGTS or LOCAL")
            origins.append((index, int(ticks[1]) / _STREAM_TICKS_PER_SECOND - parse_seconds(local[1])))
    half = _STREAM_CLOCK_SECONDS / 2  # The stream's clock wraps around.
    return [(index, (origin - origins[0][1] + half) % (2 * half) - half) for index, origin in reversed(origins)]


def _is_timing(line: str) -> bool:
    sides = ARROW.split(line, maxsplit=1)
    if len(sides) == 1:
        return bool(_TIMES_WITHOUT_ARROW.fullmatch(line))
    start, end = (side.strip() for side in sides)
    if " " in start and re.search(r"[^\W\d]{2}", start):
        return False
    return bool(_TIME.match(start) or _TIME.match(end) or ("-->" in line and not re.search(r"[^\W\dx]", line)))


def _timing(line: str, where: str, notation: Notation, shift: float) -> Cue:
    """Its text is what stands after the times and their settings."""
    line = re.sub(r"(?<=:\d\d:\d\d):(?=\d{3})", ".", line)  # Some editors put a colon before the milliseconds.
    line = re.sub(r"(?<=:\d\d[:,]) (?=\d)|(?<=\d\d:) (?=\d\d)", "", line)
    unjoined = _TIMES_WITHOUT_ARROW.fullmatch(line)
    first, rest = unjoined.groups() if unjoined else ARROW.split(line, maxsplit=1)
    last, _, rest = rest.strip().replace("\t", " ").partition(" ")
    text = _SETTINGS.sub("", rest, count=1)
    try:
        start, end = (round(parse_seconds(time, notation) + shift, 6) for time in (first, last))
    except BadFileError as error:
        return Cue(text, problem=f"{where}: {error}")
    return timed_cue(text, start, end, where=where)


def substation_text(text: str) -> str:
    """Without SubStation's commands. Empty for a drawing."""
    return "" if re.search(r"\{[^{}]*\\p[1-9]", text) else pysubs2.SSAEvent(text=text).plaintext


def parse_substation(text: str, name: str) -> list[Cue]:
    """The dialogue of ASS or SSA text, without comments and drawings. A cue's track is its style.

    One line at a time, so that a mistyped time costs its own cue only.
    """
    lines = enumerate(text.split("\n"), start=1)
    events = [(number, line.split(",", 9)) for number, line in lines if line.lstrip()[:9].lower() == "dialogue:"]
    has_milliseconds = any(re.search(r"\.(?!100)\d{3}", time) for _, fields in events for time in fields[1:3])
    notation = Notation(whole_second="1000" if has_milliseconds else "100")
    cues = []
    for number, fields in events:
        where, words = f"{name}, line {number}", substation_text(fields[-1])
        try:
            _, start, end, style, *_ = fields
            cue = timed_cue(words, parse_seconds(start, notation), parse_seconds(end, notation), where=where)
        except (BadFileError, ValueError):
            cue = None
        if cue is None or len(fields) < 10:
            cues.append(Cue(words, problem=f"{where}: it lacks valid times or some of its ten fields"))
        elif words:
            cues.append(replace(cue, track=style.strip()))
    if text.strip() and not cues and "[events]" not in text.lower():
        raise BadFileError(f"{name} is not a SubStation file: it has no [Events] section")
    return cues


# Too short to read. YouTube puts such a cue between two lines, to scroll.
FLASH_SECONDS = 0.1
MAX_GAP_SECONDS = 0.25
# A whole line of this length is not repeated by chance at the top of the next cue.
TELLING_LINE_CHARACTERS = 12
# Nor is a cue of this many words said again without a break on the screen.
TELLING_CUE_WORDS = 5
_HIGHLIGHT = re.compile(r"<(u|b|font)\b[^<>]*>[^<>]*</\1>", re.IGNORECASE)


@dataclass(frozen=True)
class _Repeat:
    """What is left of a cue without the text that it repeats. `is_certain` needs no support from its neighbours."""

    new_lines: list[str]
    continues_line: bool
    is_certain: bool


def unroll(cues: Sequence[Cue]) -> list[Cue]:
    """Cues in time order, with plain lines and each line once. A line that is said twice stays twice."""
    cues = _without_highlights(cues)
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


def _without_highlights(cues: Sequence[Cue]) -> list[Cue]:
    """Whisper and its like write a cue again for each word and each pause, and only a highlight moves on."""
    kept: list[Cue] = []
    reached = None
    for cue in cues:
        found, last = _HIGHLIGHT.search(cue.text), kept[-1] if kept else Cue("")
        place = found.start() if found and found[0] != cue.text.strip() else None
        moves_on = (place is None) != (reached is None) or (place or 0) > (reached or 0)
        is_next = last.seconds and cue.seconds and cue.seconds[0] <= last.seconds[1] + MAX_GAP_SECONDS
        if moves_on and is_next and last.seconds and cue.seconds and plain_lines(cue.text) == plain_lines(last.text):
            kept[-1] = replace(last, seconds=(last.seconds[0], cue.seconds[1]))
            reached = reached if place is None else place
        else:
            kept.append(cue)
            reached = place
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
