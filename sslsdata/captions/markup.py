"""Takes the tags and entities out of subtitles."""

import html
import re
import unicodedata
from html.entities import html5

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
_ENTITY = re.compile(r"&(?:amp;)?(#?\w{1,30};)")
INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\xad\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def plain_lines(text: str) -> list[str]:
    """The lines of a cue that are not blank, without tags and entities."""
    text = _TAG.sub("", _LINE_BREAK.sub("\n", text))
    text = INVISIBLE.sub("", _ENTITY.sub(_character, text))
    # Times inside a cue follow its characters, which must not depend on how accents were typed.
    text = unicodedata.normalize("NFC", text)
    return [" ".join(words) for line in text.split("\n") if (words := line.split())]


def _character(entity: re.Match[str]) -> str:
    # Given an unknown name, html.unescape reads its start, and turns `&notes;` into `¬es;`.
    return html.unescape("&" + entity[1]) if entity[1][0] == "#" else html5.get(entity[1], entity[0])
