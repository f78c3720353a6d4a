"""Takes out of subtitles what nobody signs: tags, sound descriptions and speaker marks."""

import html
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from html.entities import html5

from sslsdata.captions.cues import Cue, join_lines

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
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\xad\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]")

_BRACKETED = re.compile(
    r"(?<![A-Za-z0-9])\[[^\[\]]{0,200}\]:?|\[[^\W\d][^\[\]]{2,200}\]"
    r"|［[^［］]{0,200}］|【[^【】]{0,200}】|[♪♫♬♩🎵🎶]"
)
_ASIDE = re.compile(r"\(([^()]{1,80})\):?|（([^（）]{1,80})）|(?<![\w*])\*([^*]{1,80})\*(?![\w*])")
_SOUND = re.compile(
    r"(?:\w+ ){0,2}(?:music|applause|laugh(?:s|ing|ter)|chuckl(?:es|ing)|giggl(?:es|ing)|sigh(?:s|ing)|gasps"
    r"|cough(?:s|ing)|groans|sobs|sobbing|cheering|inaudible|indistinct|unintelligible|crosstalk|clears throat"
    r"|musik|applaus|beifall|gelächter|lacht|seufzt|musique|rires?|applaudissements|música|musica|risas|risos|aplausos"
    r"|applausi|muziek|музыка|смех|аплодисменты"
    r"|笑|笑い|拍手|音楽|音乐|掌声|笑声|음악|박수|웃음)(?: plays| playing| \w+ly)?",
    re.IGNORECASE,
)
_SENTENCE_END = tuple('.!?…。！？।؟"”')
_TURN = re.compile(r"(?:^|(?<=\s))>{2,}\s*|^[-‐–—](?![-\d])\s*|(?<=[.!?] )- (?=[A-Z])")
_LABEL = re.compile(r"([^\W\d_][\w.'’-]*(?: [\w.'’#-]+){0,2}):(?: |$)")
_HEADINGS = frozenset(["note", "warning", "caution", "important", "tip", "example", "step", "remember", "update"])


def plain_lines(text: str) -> list[str]:
    """The lines of a cue that are not blank, without tags and entities."""
    text = _TAG.sub("", _LINE_BREAK.sub("\n", text))
    text = _INVISIBLE.sub("", _ENTITY.sub(_character, text))
    # Times inside a cue follow its characters, which must not depend on how accents were typed.
    text = unicodedata.normalize("NFC", text)
    return [" ".join(words) for line in text.split("\n") if (words := line.split())]


def _character(entity: re.Match[str]) -> str:
    # Given an unknown name, html.unescape reads its start, and turns `&notes;` into `¬es;`.
    return html.unescape("&" + entity[1]) if entity[1][0] == "#" else html5.get(entity[1], entity[0])


def is_sound(text: str) -> bool:
    """Whether a whole sentence is no more than a sound tag, such as `[Music]`."""
    return not text.strip("♪♫♬♩ ") or (
        text[0] + text[-1] in ("[]", "()") and bool(_SOUND.fullmatch(text[1:-1].strip()))
    )


def spoken(cues: Sequence[Cue]) -> list[Cue]:
    """Each cue's words on one line, without sounds and speakers. Cues with no words left are dropped."""
    texts = [_ASIDE.sub(_unless_sound, _BRACKETED.sub(" ", cue.text)) for cue in cues]
    # `Anna: ...` looks like `Remember: ...`, unless most cues begin so, as in the transcript of a meeting.
    labelled = sum(bool(_LABEL.match(text)) for text in texts)
    names_speakers = labelled >= 2 and labelled > len(texts) / 2
    kept = []
    for cue, text in zip(cues, texts, strict=True):
        words = join_lines(_without_speakers(text, names_speakers=names_speakers))
        if text != cue.text:
            words = re.sub(r" (?=[,.](?: |$))", "", words)
        if any(character.isalnum() for character in words):
            kept.append(replace(cue, text=words))
    return kept


def _unless_sound(aside: re.Match[str]) -> str:
    """Parentheses hold a sound if they name a known one, or a few words that stand outside any sentence."""
    content = " ".join((aside[1] or aside[2] or aside[3]).split())
    before = aside.string[max(0, aside.start() - 20) : aside.start()].rstrip(" \n->")
    after = aside.string[aside.end() : aside.end() + 20].lstrip()
    stands_apart = (not before or before.endswith(_SENTENCE_END)) and not re.match(r"[,.;!?]", after)
    is_short_phrase = len(content) > 2 and content.count(" ") < 5 and not re.search(r"\d|[.!?。！？]$", content)
    if _SOUND.fullmatch(content) or (stands_apart and is_short_phrase and not after[:1].islower()):
        return " "
    return aside[0]


def _without_speakers(text: str, *, names_speakers: bool) -> list[str]:
    lines: list[str] = []
    for marked in text.split("\n"):
        marked = marked.strip()
        line = _TURN.sub("", marked)
        label = _LABEL.match(line)
        if label and (line != marked or not lines or lines[-1].endswith(_SENTENCE_END)):
            words = label[1].split()
            is_name = not any(word[0].islower() for word in words) and words[0].lower() not in _HEADINGS
            stands_out = label[1].isupper() and not text.isupper()
            if is_name and (stands_out or names_speakers or marked.startswith(">>")):
                line = line[label.end() :]
        if line:
            lines.append(line)
    return lines
