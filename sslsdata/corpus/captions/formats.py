"""Subtitle files as cues with their markup. The content tells the format.

ttconv reads TTML, SCC and EBU STL. The other formats are flat lists of cues.
"""

import io
import itertools
import json
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from html import escape
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from sslsdata.corpus.captions.cues import BROADCAST_HOURS, Cue, ends_sentence, parsed_cue, shifted, timed_cue
from sslsdata.corpus.captions.rows import has_ranges, range_cue
from sslsdata.corpus.captions.text import note, standard_tag
from sslsdata.corpus.captions.times import ARROW, Notation, parse_seconds
from sslsdata.errors import BadFileError

TABLE_FORMATS = ("csv", "tsv", "xlsx")
# These are read only where a video has no file of a commoner kind, since they mostly lie beside their own conversions.
RARE_FORMATS = ("sbv", "ttml", "dfxp", "itt", "xml", "smi", "sami", "scc", "stl", "json", "json3", "srv3", "xlsx")
CAPTION_FORMATS = ("txt", "srt", "vtt", "ass", "ssa", "eaf", "csv", "tsv", *RARE_FORMATS)
SAVE_AS = "Save it as SRT, or as plain text (.txt) with one sentence a line"

_TTML = "http://www.w3.org/ns/ttml"
_TTML_ELEMENTS = ("tt", "head", "body", "div", "p", "br", "metadata", "set", "image")
# Faults in these attributes would be reported in vain.
_STYLING = re.compile("styl(?!.*ruby$)|region")
_BLOCKS = re.compile(r"^WEBVTT|^ *\d+ *\n+ *[\d:.,]+ *-+> *\d|^ *[\d:]+\d[.,]\d+ --> [\d:.,]+(?: \S+:\S+)* *$", re.M)
_XML = re.compile(
    r"<[?!]|<(?:[\w-]+:)?(?:tt|timedtext|transcript|html|sami|p)\b|<(?!font)[\w:]+ [\w:]+="
    r"|<([\w:]{2,})[^<>]*>.*</\1>\s*\Z",
    re.I | re.S,
)
_JSON = re.compile(r'(?:\[\s*)*\{\s*(?:["\'][^\n]*?["\']\s*:|\})|\[\s*(?:"[^\n]*"\s*(?:,|\]\s*$)|\[\s*[\d"])')
_TOP_CHARACTERS = 4000
_STL_HEADER_BYTES, _STL_BLOCK_BYTES = 1024, 128
# For a last cue that is never taken off the screen.
_LAST_CUE_SECONDS = 4

_TIME = re.compile(r"-?\d{1,4}:\d")
_TIMES_WITHOUT_ARROW = re.compile(r"((?:\d+:){1,2}\d+[.,]\d+)\W+((?:\d+:){1,2}\d+[.,]\d+)")
_BROKEN_TIMES = re.compile(r"\d+:\d\d[:.,]\d\d[\d\W]*")
_COLON_BEFORE_MILLISECONDS = re.compile(r"(?<=:\d\d:\d\d):(?=\d{3})")
_SETTINGS = re.compile(r"(?:\s*[A-Za-z]+\d?:\S+)*\s*")
_WEBVTT_METADATA = re.compile(
    r"(?:\A\s*|\n[ \t]*\n|\n(?=WEBVTT))(?:WEBVTT|NOTE|STYLE|REGION)(?!\S).*(?:\n(?!.*-->).*\S.*)*"
    r"|\n(?:X-TIMESTAMP-MAP=|Kind: captions|Language: [\w-]+(?=\s*\n\s*\n)).*"
)
_STREAM_TICKS_PER_SECOND = 90_000
_STREAM_CLOCK_SECONDS = 2**33 / _STREAM_TICKS_PER_SECOND


def format_of(path: Path) -> str:
    return path.suffix[1:].lower()


def parse_stl(data: bytes, name: str) -> list[Cue] | None:
    """None unless the file is EBU STL, which is binary and names its own code page."""
    return _guarded(_stl, data, name, "EBU STL") if re.match(rb"\d{3}STL\d\d\.01", data) else None


def parse_subtitles(text: str, path: Path, language: str | None) -> list[Cue] | None:
    """The cues in the order of the file, with their markup. None for a .txt file that holds sentences.

    The content decides, since browsers and editors add .txt to any name. `language` chooses in a file that has several.
    """
    suffix, top, name = path.suffix.lower(), text.lstrip()[:_TOP_CHARACTERS], path.name
    if top.lower().startswith(("{\\rtf", "%pdf")):
        raise BadFileError(f"{name} is {top[:5].strip('{%-')[-3:].upper()}, not plain text. {SAVE_AS}")
    if re.search(r"<sync\b[^>]*start", text, re.IGNORECASE):
        return _in_language(_guarded(_sami, text, name, "SAMI"), language, name)
    if _XML.match(text.strip()):
        return _in_language(_guarded(_xml, text, name, "XML"), language, name)
    if _JSON.match(top):
        return _guarded(_json, text, name, "JSON")
    if top.lower().startswith("scenarist_scc"):
        return _guarded(_scc, text, name, "SCC")
    if (suffix in (".ass", ".ssa") and "dialogue:" in text.lower()) or top.lower().startswith("[script info]"):
        return parse_substation(text, name)
    if suffix in (".srt", ".vtt", ".sbv") or _BLOCKS.search(top):
        return parse_blocks(text.replace("[br]", "<br>"), name, _timing)
    if has_ranges(top):
        return parse_blocks(text.replace("[br]", "<br>"), name, range_cue)
    if suffix != ".txt" and top:
        raise BadFileError(f"{name} does not hold subtitles of a known format. {SAVE_AS}")
    return None


def parse_blocks(text: str, name: str, timing: Callable[[str, str, Notation], Cue | None]) -> list[Cue]:
    """The cues of SubRip, WebVTT or any other text in which each begins with a line of times, which `timing` reads.

    pysubs2 is not used for these. It adds a cue with mistyped times to the one before, reads WebVTT notes and
    identifiers as speech, and takes a line with two word times for a new cue.
    """
    shifts, notation = _segment_shifts(text, name), Notation.of([text])
    is_webvtt = name.lower().endswith(".vtt") or text.lstrip().startswith("WEBVTT")
    if is_webvtt:
        text = _WEBVTT_METADATA.sub(lambda block: "\n" * block[0].count("\n"), text)
    lines = [line.strip() for line in text.split("\n")]
    filled = [index for index, line in enumerate(lines) if line]
    timings = {at: cue for at in filled if (cue := timing(lines[at], f"{name}, line {at + 1}", notation))}
    if filled and not timings:
        raise BadFileError(f"{name} has no line of the form 00:00:01,000 --> 00:00:02,000. {SAVE_AS}")
    is_double_spaced = not any(cue.text or any(lines[at + 1 : at + 2]) for at, cue in timings.items())
    # Where cues are numbered and none is missing, a blank line may stand inside one.
    numbers = set() if is_webvtt else {lines[index - 1] for index in timings}
    blocks: list[tuple[Cue, list[str]]] = []
    number, shift, last_timing = 1, 0.0, max(timings, default=0)  # The number is that of the next cue.
    for index, following in itertools.pairwise([*filled, len(lines)]):
        line, where = lines[index], f"{name}, line {index + 1}"
        while shifts and shifts[-1][0] < index:
            shift = shifts.pop()[1]
        opens_block, is_number = index == 0 or not lines[index - 1], line == str(number) and (number > 1 or not blocks)
        untimed = f"{where}: it has no line of the form START --> END"
        if index in timings:
            (cue,) = shifted([timings[index]], shift)
            blocks.append((cue, [cue.text] if cue.text else []))
        elif index + 1 in timings and (opens_block or is_number) and not ends_sentence(line.lstrip("0123456789.")):
            number = int(line[:9]) + 1 if line.isdecimal() else number
        elif is_number and opens_block:
            number += 1
            if following not in timings and not _BROKEN_TIMES.fullmatch("".join(lines[following : following + 1])):
                blocks.append((Cue("", problem=untimed), []))
        elif _BROKEN_TIMES.fullmatch(line) and (opens_block or lines[index - 1] == str(number - 1) or len(line) > 8):
            blocks.append((Cue("", problem=f"{where}: {line!r} is not of the form START --> END"), []))
        elif (opens_block or (index - 1 in timings and timings[index - 1].text)) and not is_double_spaced:
            # The text has lost its times, unless it is a title or the rest of the cue above.
            is_gap = str(number) not in numbers and (number == 1 or is_webvtt or index < last_timing)
            body = blocks[-1][1] if blocks else []
            is_apart = is_gap and body and (ends_sentence(body[-1]) or not line[0].islower())
            if is_apart or (not blocks and ends_sentence(line)):
                blocks.append((Cue("", problem=untimed), body := []))
            body.append(line)
        elif blocks:
            blocks[-1][1].append(line)
    return [replace(cue, text="\n".join(body)) for cue, body in blocks]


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


def _timing(line: str, where: str, notation: Notation) -> Cue | None:
    """None for a line of text. The cue's text is what stands after the times and their settings."""
    line = _COLON_BEFORE_MILLISECONDS.sub(".", line)
    line = re.sub(r"(?<=:\d\d[:,]) (?=\d)|(?<=\d\d:) (?=\d\d)", "", line)
    unjoined = _TIMES_WITHOUT_ARROW.fullmatch(line)
    first, *sides = map(str.strip, unjoined.groups() if unjoined else ARROW.split(line, maxsplit=1))
    if not sides or (" " in first and re.search(r"[^\W\d]{2}", first)):
        return None
    last, _, rest = sides[0].replace("\t", " ").partition(" ")
    has_times = _TIME.match(first) or _TIME.match(last) or ("-->" in line and not re.search(r"[^\W\dx]", line))
    return parsed_cue(_SETTINGS.sub("", rest, count=1), first, last, notation, where) if has_times else None


def substation_text(text: str) -> str:
    """Without SubStation's comments and karaoke times. Empty for a drawing."""
    is_drawing = re.search(r"\{[^{}]*\\p[1-9]", text)
    return "" if is_drawing else re.sub(r"\{(?!\\[^kK])[^{}]*\}", "", text).replace("\\n", "\n")


def parse_substation(text: str, name: str) -> list[Cue]:
    """The dialogue of ASS or SSA text, without comments and drawings. A cue's track is its style.

    One line at a time, so that a mistyped time costs its own cue only.
    """
    lines = enumerate(text.split("\n"), start=1)
    events = [(number, line.split(",", 9)) for number, line in lines if line.lstrip()[:9].lower() == "dialogue:"]
    has_milliseconds = any(re.search(r"\.(?!100)\d{3}", time) for _, fields in events for time in fields[1:3])
    notation, cues = Notation(whole_second="1000" if has_milliseconds else "100"), []
    for number, fields in events:
        where, words = f"{name}, line {number}", substation_text(fields[-1])
        if len(fields) < 10:
            cues.append(Cue(words, problem=f"{where}: it lacks some of its ten fields"))
        elif words:
            cues.append(replace(parsed_cue(words, fields[1], fields[2], notation, where), track=fields[3].strip()))
    return cues


def _guarded(parse: Callable[[Any, str], list[Cue]], content: str | bytes, name: str, kind: str) -> list[Cue]:
    """ttconv logs what it passes over, and raises errors of every class."""
    logger, faults = logging.getLogger("ttconv"), BufferingHandler(1000)
    faults.setLevel(logging.ERROR)
    logger.addHandler(faults)
    try:
        cues = parse(content, name)
    except Exception as error:
        raise BadFileError(f"{name} is {kind} that cannot be read ({error}). {SAVE_AS}") from None
    finally:
        logger.removeHandler(faults)
    if faults.buffer:
        note(f"Read with faults, so cues may be missing ({faults.buffer[0].getMessage()})", name)
    return cues


def _in_language(cues: list[Cue], language: str | None, name: str) -> list[Cue]:
    """For cues whose `track` is a language. A few in another one are quotations."""
    tracks = [cue.track for cue in cues if cue.text.strip()]
    main = sorted(track for track in set(tracks) if 5 * tracks.count(track) > len(tracks))
    if len(main) > 1:
        wanted = [track for track in main if f"{standard_tag(track)}-".startswith(f"{standard_tag(language)}-")]
        if len(wanted) != 1:
            raise BadFileError(f"{name} has several languages ({', '.join(main)}). Choose with --language")
        cues = [cue for cue in cues if cue.track == wanted[0]]
    return [replace(cue, track="") for cue in cues]


def _sami(text: str, name: str) -> list[Cue]:
    """A text lasts until the next of its class. pysubs2 guesses the ends, and mixes the languages."""
    languages = dict(re.findall(r"\.([\w-]+)\s*\{[^}]*\blang\s*:\s*([\w-]+)", text.lower()))
    body, cues, shown = re.sub(r"(?s)<!--.*?-->|\s+", " ", text), list[Cue](), dict[str, int]()
    for sync in re.split(r"(?i)<sync\b", body)[1:]:
        tag, _, content = sync.partition(">")
        start = float(re.findall(r"(?i)start ?= ?[\"']?(-?[\d.]+)", tag)[0]) / 1000
        end = [float(time) / 1000 for time in re.findall(r"(?i)\bend ?= ?[\"']?([\d.]+)", tag)]
        for paragraph in re.split(r"(?i)(?=<p\b)", content):
            kind = "".join(re.findall(r"(?i)^<p\b[^>]*class ?= ?[\"']?([\w-]+)", paragraph)).lower()
            for track in [kind] if kind else list(shown) if paragraph.strip() else []:
                if track in shown and (times := cues[shown[track]].seconds) and times[0] < start:
                    at = shown.pop(track)
                    cues[at] = replace(cues[at], seconds=(times[0], start))
            words = re.sub(r"(?i)&nbsp;?", " ", re.sub(r"(?i)<r[tp]>[^<]*|<(?!br\b)/?[a-z][^<>]*>", "", paragraph))
            # A paragraph with the id `Source` names the speaker.
            if words.strip() and not re.match(r"(?i)<p\b[^>]*\bid ?= ?[\"']?source", paragraph):
                shown |= {} if end else {kind: len(cues)}
                cues.append(Cue(words, (start, [*end, start + _LAST_CUE_SECONDS][0]), track=languages.get(kind, kind)))
    return cues


def _json(text: str, name: str) -> list[Cue]:
    """YouTube's json3, or the segments of Whisper as OpenAI, transformers and whisper.cpp write them."""
    match json.loads(text):
        case {"events": events}:
            shown = [("".join(part["utf8"] for part in each.get("segs", ())), each) for each in events]
            return [_youtube(words, e["tStartMs"], e.get("dDurationMs"), name) for words, e in shown if words.strip()]
        case {"segments": segments} | {"chunks": segments} | {"transcription": segments} | segments:
            return [_segment(each, f"{name}, segment {at}") for at, each in enumerate(segments or [None], start=1)]


def _segment(segment: Any, where: str) -> Cue:
    match segment:
        case {"start": start, "end": end} | {"timestamp": [start, end]} | {"timestamps": {"from": start, "to": end}}:
            return parsed_cue(escape(segment["text"] or ""), str(start), str(end), Notation(), where)
    raise ValueError("it is neither Whisper's nor YouTube's json3")


def _youtube(text: str, start_ms: Any, duration_ms: Any, name: str) -> Cue:
    start, length = float(start_ms), float(duration_ms or 1000 * _LAST_CUE_SECONDS)
    return timed_cue(escape(text), start / 1000, (start + length) / 1000, where=name)


def _xml(text: str, name: str) -> list[Cue]:
    """TTML, also under the namespaces of its drafts (DFXP), or YouTube's srv3."""
    root = ElementTree.fromstring(re.sub(r"http://www\.w3\.org/2006/\d\d/ttaf1", _TTML, text.strip()))
    if root.tag == "timedtext" and (lines := root.findall("body/p")):
        return [_youtube("".join(line.itertext()), line.get("t"), line.get("d"), name) for line in lines]
    if root.tag not in ("tt", f"{{{_TTML}}}tt"):
        raise ValueError("it is neither TTML nor YouTube's srv3")
    from ttconv.imsc.reader import to_model

    for element in root.iter():
        # ttconv drops the text in an element that it does not know, such as HTML's <i>.
        if (tag := re.sub(rf"\{{({_TTML}|.*xhtml)\}}", "", element.tag).lower())[0] != "{":
            element.tag = f"{{{_TTML}}}{tag if tag in _TTML_ELEMENTS else 'span'}"
        element.attrib = {key: value for key, value in element.items() if value and not _STYLING.search(key)}
        # ttconv takes a time that is not by the standard, such as 0:01,5 or 00:00:01:500, for none or another.
        for key in element.attrib.keys() & {"begin", "end", "dur"}:
            time = _COLON_BEFORE_MILLISECONDS.sub(".", element.attrib[key].strip().replace(";", ":"))
            is_standard = re.fullmatch(r"[\d.]+(?:h|m|ms|f|t)|\d\d+(?::\d\d){3}", time)
            element.set(key, time if is_standard else f"{parse_seconds(time) + 1e-6 * (key != 'begin'):f}s")
    root[:] = root.findall(f"{{{_TTML}}}body")
    cues = list(_paragraphs(to_model(ElementTree.ElementTree(root)).get_body(), 0, None, name))
    settings = {re.sub(r"(1000|999) +100[01]", "NTSC", value) for value in root.attrib.values()}
    return _from_non_drop(cues) if settings >= {"smpte", "NTSC"} and "dropNTSC" not in settings else cues


def _scc(text: str, name: str) -> list[Cue]:
    from ttconv.scc.reader import to_model

    # ttconv passes over a line unless a tab follows its time.
    lines = ["\t".join(" ".join(line.split()).split(" ", 1)) for line in text.strip().split("\n")[1:] if line.strip()]
    if wrong := next((line for line in lines if not re.fullmatch(r"(\d\d[:;.,]){3}\d\d(\s\w{4})*", line)), None):
        raise ValueError(f"it has the line {wrong[:60]!r}")
    cues = list(_paragraphs(to_model("\n".join(lines)).get_body(), 0, None, name))
    return _from_non_drop(cues) if cues and lines[0][8] == ":" else cues


def _from_non_drop(cues: list[Cue]) -> list[Cue]:
    """An hour of non-drop timecode lasts 3,603.6 s. The hour at which a programme starts is to count as 3,600."""
    hours = next((int(cue.seconds[0] + 120) // 3600 for cue in cues if cue.seconds), 0)
    return shifted(cues, -3.6 * hours * (hours in BROADCAST_HOURS))


def _stl(data: bytes, name: str) -> list[Cue]:
    from ttconv.stl.reader import to_model

    blocks = [data[at : at + _STL_BLOCK_BYTES] for at in range(_STL_HEADER_BYTES, len(data), _STL_BLOCK_BYTES)]
    # The last byte before a block's text marks a translator's comment.
    shown = data[:_STL_HEADER_BYTES] + b"".join(block for block in blocks if block[15:16] != b"\1")
    return list(_paragraphs(to_model(io.BytesIO(shown)).get_body(), 0, None, name))


def _paragraphs(element: Any, origin: float, limit: float | None, name: str) -> Iterator[Cue]:
    """The cues below an element of ttconv's model, in which times count from the parent's start."""
    if element is None:
        return
    start = origin + float(element.get_begin() or 0)
    end = limit if element.get_end() is None else origin + float(element.get_end())
    if type(element).__name__ != "P":
        for child in element:
            yield from _paragraphs(child, start, end, name)
    elif spans := [span for span in element if _text_below(span).strip()]:
        text, starts = _text_below(element), [start + float(span.get_begin() or 0) for span in spans]
        start = min(starts) if element.get_begin() is None else start
        if end is None and all(span.get_end() for span in spans):  # Cumulative: each part lasts until the next.
            ends = [*starts[1:], origin + float(spans[-1].get_end())]
            yield from map(Cue, map(_text_below, spans), zip(starts, ends, strict=True))
        elif end is None and not start:
            yield Cue(text, problem=f"{name}: it has no times")
        else:
            cue = timed_cue(text, round(start, 4), round(end or start + _LAST_CUE_SECONDS, 4), where=name)
            yield replace(cue, track=element.get_lang())


def _text_below(element: Any) -> str:
    kind = type(element).__name__
    if kind == "Text":
        return escape(
            element.get_text().replace("\n", "\n" if element.parent().get_space().name == "PRESERVE" else " ")
        )
    return "\n" if kind == "Br" else "" if kind in ("Rt", "Rp", "Rtc") else "".join(map(_text_below, element))
