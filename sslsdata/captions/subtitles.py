"""Subtitle files as cues, with their lines and markup still in place."""

import re
import warnings
from dataclasses import replace

import pysubs2

from sslsdata.captions.cues import Cue, timed_cue
from sslsdata.captions.tables import parse_seconds
from sslsdata.errors import BadFileError

# Word processors turn `-->` into a dash or an arrow.
_ARROW = re.compile(r"[-–—]{1,3} ?(?:>|&gt;)|→")
_TIME = re.compile(r"-?\d{1,4}:\d")
_TIMES_WITHOUT_ARROW = re.compile(r"((?:\d+:){1,2}\d+[.,]\d+)\W+((?:\d+:){1,2}\d+[.,]\d+)")
_BROKEN_TIMES = re.compile(r"\d+:\d\d[:.,]\d\d[\d\W]*")
_WEBVTT_METADATA = re.compile(r"(?:\A\s*|\n\n)(?:WEBVTT|NOTE|STYLE|REGION)(?!\S).*(?:\n(?!.*-->).*\S.*)*")


def parse_blocks(text: str, name: str) -> list[Cue]:
    """The cues of SubRip or WebVTT text.

    pysubs2 is not used for these. It adds a cue with mistyped times to the one before, reads WebVTT notes and
    identifiers as speech, and takes a line with two word times for a new cue.
    """
    if name.lower().endswith(".vtt") or text.lstrip().startswith("WEBVTT"):
        text = _WEBVTT_METADATA.sub(lambda block: "\n" * block[0].count("\n"), text)
    lines = [line.strip() for line in text.split("\n")]
    filled = [index for index, line in enumerate(lines) if line]
    blocks: list[tuple[Cue, list[str]]] = []
    next_number = 1
    for position, index in enumerate(filled):
        line, where = lines[index], f"{name}, line {index + 1}"
        following = filled[position + 1] if position + 1 < len(filled) else index
        before_times = following != index and _is_timing(lines[following])
        opens_block = index == 0 or not lines[index - 1]
        is_next_number = line == str(next_number) and (next_number > 1 or not blocks)
        if _is_timing(line):
            blocks.append((_timing(line, where), []))
        elif before_times and following == index + 1 and (opens_block or is_next_number):
            next_number = int(line[:9]) + 1 if line.isdecimal() else next_number
        elif is_next_number and opens_block:
            next_number += 1
            if not before_times and not _BROKEN_TIMES.fullmatch(lines[following]):
                blocks.append((Cue("", problem=f"{where}: cue {line} has no line of the form START --> END"), []))
        elif (opens_block or lines[index - 1] == str(next_number - 1)) and _BROKEN_TIMES.fullmatch(line):
            blocks.append((Cue("", problem=f"{where}: {line!r} is not of the form START --> END"), []))
        elif blocks:
            blocks[-1][1].append(line)
    if filled and not blocks:
        raise BadFileError(
            f"{name} has no line of the form 00:00:01,000 --> 00:00:02,000. "
            "If it holds one sentence a line, give it the extension .txt"
        )
    return [replace(cue, text="\n".join(body)) for cue, body in blocks]


def _is_timing(line: str) -> bool:
    sides = _ARROW.split(line, maxsplit=1)
    if len(sides) == 1:
        return bool(_TIMES_WITHOUT_ARROW.fullmatch(line))
    start, end = (side.strip() for side in sides)
    if " " in start and re.search(r"[^\W\d]{2}", start):
        return False
    return bool(_TIME.match(start) or _TIME.match(end) or ("-->" in line and not re.search(r"[^\W\dx]", line)))


def _timing(line: str, where: str) -> Cue:
    line = re.sub(r"(?<=:\d\d:\d\d):(?=\d{3})", ".", line)  # Some editors put a colon before the milliseconds.
    unjoined = _TIMES_WITHOUT_ARROW.fullmatch(line)
    sides = unjoined.groups() if unjoined else _ARROW.split(re.sub(r"(?<=\d[:,]) (?=\d)", "", line), maxsplit=1)
    try:
        start, end = parse_seconds(sides[0]), parse_seconds(sides[1].strip().replace("\t", " ").partition(" ")[0])
    except BadFileError as error:
        return Cue("", problem=f"{where}: {error}")
    return timed_cue("", start, end, where=where)


def parse_substation(text: str, name: str) -> list[Cue]:
    """The dialogue of ASS or SSA text, without comments and drawings."""
    cues = []
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.lstrip().startswith("Dialogue:"):
            continue
        # One line at a time, so that a mistyped time costs its own cue only.
        where, fields = f"{name}, line {number}", line.split(",", 9)
        try:
            with warnings.catch_warnings(action="ignore"):
                (event,) = pysubs2.SSAFile.from_string(line, format_="ass")
        except ValueError:
            event = None
        if event is None or len(fields) < 10:
            cues.append(Cue(fields[-1], problem=f"{where}: {line[:60]!r} lacks valid times or some of its ten fields"))
        elif not re.search(r"\{[^{}]*\\p[1-9]", event.text):
            cues.append(timed_cue(event.plaintext, event.start / 1000, event.end / 1000, where=where))
    if text.strip() and not cues and "[events]" not in text.lower():
        raise BadFileError(f"{name} is not a SubStation file: it has no [Events] section")
    return cues
