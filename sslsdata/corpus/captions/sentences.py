"""Turns cues, which are cut to fit a screen, into sentences, in any script.

sentencex knows the abbreviations of many languages. It is asked about single words, since it cannot be told where
cues end or pause, and on running text one open quotation mark joins many sentences.
"""

import bisect
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import sentencex

from sslsdata.corpus.captions.cues import (
    CLOSERS,
    STOP,
    Cue,
    ends_sentence,
    extent,
    follows_closely,
    in_time_order,
    merged,
)
from sslsdata.corpus.captions.subtitles import split_overlays
from sslsdata.corpus.captions.text import is_unspaced, join_lines, standard_tag

# A break of this length between cues ends a sentence even after an initial or an ordinal.
_PAUSE_SECONDS = 1.0

_END = re.compile(
    rf"(?:(?<![.!?…])(?!(?<=[ก-໿])\.)[.!?…‼⁇⁈⁉]++|(?<=[ά-ώ]);)[{CLOSERS}]*+(?: »(?= |$))?(?= |$)"
    rf"|(?:{STOP}|(?<=[ぁ-鿿])[!?．]|(?<=[ぁ-鿿])\.(?=[ぁ-鿿]))[。！？!?]*+(?:(?![“«])[{CLOSERS}])*+"
)
_OPENERS = " \"'“‘„«»([¿¡-–—"
# Letters of the scripts that have no capitals.
_CASELESS = re.compile("[א-ჿሀ-᳿ぁ-힣]")
_THAI = re.compile("[ก-໿]")
_QUOTES = '「」 『』 ｢｣ 〝〟 “” ‘’ «» "" 《》 〈〉 <> （） 【】'
# Hebrew has a straight quotation mark inside its abbreviations.
_QUOTATION = re.compile("|".join(f"{a}(?<![א-ת].)[^{a}{b}]{{0,200}}{b}" for a, b in map(list, _QUOTES.split())))
_TITLE_OPENERS = ("《", "〈")
# The words that report a quotation. Japanese and Korean tie it to its verb with a particle.
_REPORTING = re.compile(
    r"と(?![うきくってにびりん]|ころ|も[かにだ]|なり|つぜん)|って|など|を|이?라[고며는]|하고 "
    r"|(?:I|[A-Z]\w+) (?:said|says|asked|asks|replied|shouted)\."
)
# With a capital, these words open a sentence, even after `plan B.` or after a title with no full stop.
_OPENING = re.compile(
    r"(?:The|This|That|These|There|Here|It|He|She|We|They|You|His|Her|My|Our|And|But|So|Now|Then|Today|What|How|When|If)"
    r"(?:['’][a-z]+)?,? [a-z]"
)
# After a number, or an abbreviation that can be a sentence's last word, so do these.
_OPENING_WORD = re.compile(
    r"(?:I|A|An|In|On|At|For|After|Before|As|All|Some|Every\w*|Please|Why|Where|Who|Do|Don|Let|Yes|Thanks?|Your|Their|Its"
    r"|De[rnm]|Die|Das|Ich|Wir|Es|Er|Sie|Eine?|Da(?:nn|nach|mit|bei)?|Aber|Und|Doch|Auch|[AI]m|Bei|Mit|Nach|Jetzt|Heute"
    r"|Dort|Hier|Wer|Wie|Was|Warum|Wenn|Bitte|Dies\w*|Viele|Für|Zu[mr]?|Vo[mnr]|Auf|Man|So|Nun|Nachts|Deshalb)"
    r"(?:['’][a-z]+)?,? "
)
# Titles and the like, which sentencex's lists may lack, and which no sentence ends with.
_NEVER_LAST = re.compile(
    r"(?i)(?<![\w.])(?:mrs?|ms|dra?|profa?|sra|srta|mme|mlle|hr|dhr|mevr|dott|ing|avv|mt|e\.g|i\.e|cf|vs|viz|z\.b|d\.h"
    r"|bzw|ggf|vgl|inkl|p\.ex|(?-i:Av|Sn|Rep|Sen|Gen|Gov|Lt|Col|Sgt|Capt|Rev|[a-z]+ St)|श्री(?:मती)?|प्रो|திரு|פרופ)$"
)
# Abbreviations before a number, which sentencex's lists may lack.
_NUMBERED = re.compile("Vol|Ab[bs]|[CK]ap|P[aá]g|T[eé]l|Ep|Apt|Рис|[A-ZА-Я][^aeiouyаеиоуыюя]{1,2}")
# German shortens adjectives, and `-lich` to an `l` that ends no whole word.
_SHORT_ADJECTIVE = re.compile("[a-zäöü]+[bcdfgkmnprstz]l|dt|frz|ehem|europ|amerik|ital|franz|russ|österr|kath|sog|allg")
# These write an ordinal as a number and a full stop.
_DOTTED_ORDINALS = ("bs", "cs", "da", "et", "fi", "hr", "hu", "is", "lv", "nb", "no", "pl", "sk", "sl", "sr", "tr")
_CONTINUATION_DOTS = re.compile(r"(?<=[\w,])(?: ?(?:\.{2,}|…+))?\n(?:\.{2,}|…+) ?(?=[^\w\n]*\w)")
_ENDS_LIST = frozenset(["etc", "usw", "т.д", "т.п", "itd", "ecc", "enz", "osv", "jne", "no", "ok"])
# A short word before a full stop, unless it is a verb.
_SHORT_INDIC_WORD = re.compile("(?:^|[ .])(?!है|हू|हो|थ|आ|ग[यएई]|[कदल]ी)(?:[ऀ-ॿ]{1,3}|[அ-்]{1,2})$")
_DOTTED = re.compile(r"(?:[^\W\d]{1,3}\.)+[^\W\d]{1,2}")
# What follows `U.S.` in a name.
_INSTITUTION = re.compile("Army|Navy|Air|Marine|Coast|Senat|Congress|Supreme|Department|Government|Embassy|President")
_MONTH = re.compile(r"(?:Januar|Jänner|Februar|März|April|Mai|Ju[nl]i|August|(?:Septem|Okto|Novem|Dezem)ber)\b")
_DETERMINER = re.compile(
    r"(?i)d(?:e[rnms]|ie|as)|[aiv]o?m|zu[mr]|beim|ins|(?:[mdsk]?ein|ihr|unser|dies|jed)(?:e[rnms]?)?"
)
_GERMAN = re.compile(
    r"\b(?:und|der|das|ist|nicht|ein|eine|ich|wir|mit|auf|wird|für|von|im|es|gibt|zu[mr]?|sie|sich|auch)\b"
)
# These write a compound as one word, so a hyphen at a line's end is no part of it.
_CLOSED_COMPOUNDS = ("de", "nl", "sv", "da", "no", "nb", "fi")
_BROKEN_WORD = re.compile(
    r"(?<=\w)[-‐]\n(?!(?:und|oder|bzw|bis|sowie|wie|als|noch|and|or|to|en|of|og|och|eller|ja)\b)(?=(\w))"
)

# Text that runs on for longer than this is taken to lack punctuation, not to be one sentence.
MAX_SENTENCE_CHARACTERS = 500
MAX_SENTENCE_SECONDS = 60.0
MAX_CUES_WITHOUT_FULL_STOP = 3

# A cue that ends so is in mid-sentence, whatever follows.
_UNFINISHED = re.compile(
    r"(?:[,:;]|\b(?:the|a|and|or|of|to|in|at|with|from|for|by|is|my|der|die|das|den|dem|und|mit|von|im|eine[nmr]?"
    r"|le|la|les|de|du|et|el|los|y|con|il|di|w|z|i|в|и|с))$"
)


def language_of(cues: Sequence[Cue], tag: str | None) -> str:
    """That of the tag. Without one, English rules suit most languages, but not German, with its `3. Oktober`."""
    sample = " ".join(cue.text for cue in cues[:200]).lower()
    if language := standard_tag(tag).partition("-")[0]:
        return language
    if len(_GERMAN.findall(sample)) > 0.08 * len(sample.split()):
        return "de"
    return "ru" if re.search("[а-я]{3}", sample) else "ko" if re.search("[가-힣]{2}", sample) else "en"


def mend_hyphens(text: str, language: str) -> str:
    """Joins the words that line ends have broken."""

    def hyphen(found: re.Match[str]) -> str:
        return "" if language in _CLOSED_COMPOUNDS and found[1].islower() and text[found.start() - 1].islower() else "-"

    return _BROKEN_WORD.sub(hyphen, text)


def ends_with_abbreviation(text: str) -> bool:
    """Whether the last full stop is that of a title or of initials, as far as can be told without what follows."""
    word = text.rpartition(" ")[2].lstrip(_OPENERS)
    return word.endswith(".") and bool(_DOTTED.fullmatch(word[:-1]) or _NEVER_LAST.search(word[:-1]))


def _sentence_ends(text: str, pauses: Mapping[int, float], *, language: str, is_cased: bool) -> Iterator[int]:
    """The offsets just past each sentence that ends with punctuation. `pauses` has the seconds after each cue's end."""
    quotations = (found for found in _QUOTATION.finditer(text) if _CASELESS.search(found[0]))
    quoted = {at: found[0][0] for found in quotations for at in range(found.start() + 1, found.end())}
    has_danda = "।" in text or "|" in text
    for found in _END.finditer(text):
        # A straight quotation mark may be the next sentence's.
        end = found.end() - (found.end() in quoted and found.end() - 1 not in quoted)
        before, mark = text[max(0, found.start() - 40) : found.start()], text[found.start() : end]
        following, pause = text[end : end + 40].lstrip(_OPENERS), pauses.get(end)
        goes_on, is_closed = is_cased and following[:1].islower(), mark[-1] in CLOSERS
        if not following:
            is_end = True
        elif following[0] in ".…,;:!?、，" or (_REPORTING.match(following) and (is_closed or mark in "！？")):
            is_end = False
        elif end in quoted or (is_closed and _CASELESS.match(following)):
            # Without capitals, only the cue's end tells a sentence from a quotation and the words that report it.
            is_end = pause is not None and quoted.get(end) not in _TITLE_OPENERS
        elif mark == "." and _is_indic_abbreviation(before, is_cue_end=pause is not None, has_danda=has_danda):
            is_end = False
        elif mark.rstrip(CLOSERS + " ") == ".":
            is_end = _ends_at_full_stop(before, following, pause, language, goes_on=goes_on)
        else:
            is_end = not goes_on or mark[0] not in ".…!?" or (mark[-1] in "!?" and pause is not None)
        if is_end:
            yield end


def _is_indic_abbreviation(before: str, *, is_cue_end: bool, has_danda: bool) -> bool:
    """It takes two signs: sentences end with a danda, the cue goes on, or the word is short."""
    signs = has_danda + (not is_cue_end) + bool(_SHORT_INDIC_WORD.search(before))
    return "ऀ" <= before[-1:] <= "෿" and signs >= 2


def _ends_at_full_stop(before: str, following: str, pause: float | None, language: str, *, goes_on: bool) -> bool:
    """`pause` is None inside a cue. `goes_on` says that the next word lacks the capital that a sentence would have."""
    *_, previous, word = ["", "", *(each.lstrip(_OPENERS).rstrip("ـ") for each in before.split())]
    is_cue_end, is_pause = pause is not None, (pause or 0) >= _PAUSE_SECONDS
    opens = bool(_OPENING.match(following) or _OPENING_WORD.match(following))
    # As in `1. Wash` and `Vol. 2`.
    numbers_item = word.isdecimal() and len(word) < 3 and (not previous or ends_sentence(previous))
    names_number = _NUMBERED.fullmatch(word) and following[0].isdigit()
    if _NEVER_LAST.search(before) or ((numbers_item or names_number) and not is_cue_end):
        return False
    if language == "de" and _SHORT_ADJECTIVE.fullmatch(word):
        return opens
    if re.fullmatch(r"(?:\d+\.)*\d+|[IVX]{2,4}", word) and (language != "en" or _MONTH.match(following)):
        return not goes_on and (opens or is_pause or not _is_ordinal(previous, word, following, language, is_cue_end))
    if len(word) == 1 and word.isalpha() and not is_unspaced(word) and not "가" <= word <= "힣":
        is_name = previous[:1].isupper() or previous.endswith(".") or not (word.isupper() or previous[:1].isdigit())
        is_last = word == "I" or (is_cue_end and (is_pause or not is_name))
        return not goes_on and not re.match(r"[^\W\d]\.", following) and bool(is_last or _OPENING.match(following))
    is_dotted = bool(_DOTTED.fullmatch(word))
    if not is_dotted and not _is_abbreviation(word, language):
        return is_cue_end or not goes_on
    if goes_on or (following[0].isdigit() and not is_pause):
        return False
    if is_cue_end:
        return is_pause or not (is_dotted and _INSTITUTION.match(following))
    return opens or word.lower() in _ENDS_LIST or (language == "en" and word.islower() and not is_dotted)


def _is_ordinal(previous: str, number: str, following: str, language: str, is_cue_end: bool) -> bool:
    """Or part of a date. German nouns have capitals, so there it takes the word before to tell."""
    is_date = re.fullmatch(r"\d+\.", previous) or re.match(r"\d\d?\.", following)
    if _MONTH.match(following) or (is_date and not (is_cue_end and following[0].isascii())):
        return True
    if re.fullmatch(r"\d{4}(?<!000)", number):  # A year.
        return False
    if language != "de":
        return not is_cue_end and (language in _DOTTED_ORDINALS or "." in number)
    is_likely = re.search(r"(?:^|en|s|und|oder|[Aa]b|[Ss]eit|[Nn]ach|[.!?])$", previous)
    return bool(_DETERMINER.fullmatch(previous) or (is_likely and not is_cue_end))


@functools.lru_cache(maxsize=4096)
def _is_abbreviation(word: str, language: str) -> bool:
    """Titles are often borrowed from English."""
    if language == "de" and word.endswith("str"):  # Any street.
        return True
    codes = {language, "en"} if word.istitle() else {language}
    is_listed = any(len(sentencex.segment(code, f"Xx yy {word}. Zzz yy.")) == 1 for code in codes)
    return is_listed and word.isalpha() and word != "May"  # It is listed with the other months.


def regroup(cues: Sequence[Cue], *, language: str | None = None) -> Iterator[Cue]:
    """Sentences, from cues in time order with one line each. Times inside a cue are in proportion to its text."""
    sample, language = " ".join(cue.text for cue in cues[:500]), language_of(cues, language)
    is_cased, is_punctuated = sample != sample.lower(), bool(re.search(r"[.!?](?: |$)", sample))

    def sentences(cues: Sequence[Cue]) -> Iterator[Cue]:
        for first, last in itertools.pairwise(sorted({0, *_breaks(cues), len(cues)})):
            if cues[first].seconds and not cues[first].problem:
                yield from _sentences(cues[first:last], language, is_cased=is_cased, is_punctuated=is_punctuated)
            else:
                yield cues[first]

    running, aside = split_overlays(cues)
    return iter(in_time_order([*sentences(running), *sentences(aside)])) if aside else sentences(running)


def _breaks(cues: Sequence[Cue]) -> Iterator[int]:
    """The cues that no sentence runs into. A cue that cannot be used stands alone, and so does one in Thai."""
    yield from _unmarked_ends(cues)
    for at, (before, cue) in enumerate(itertools.pairwise(cues), start=1):
        is_apart = not follows_closely(before, cue) or before.problem or cue.problem or before.is_sung != cue.is_sung
        if is_apart or _THAI.search(before.text) or (before.text[-1].isalnum() and _OPENING.match(cue.text)):
            yield at


def _unmarked_ends(cues: Sequence[Cue]) -> set[int]:
    """The cues that begin a sentence, if their captioner writes question marks but leaves out full stops."""
    stops = sum(ends_sentence(cue.text) and not re.search(r"(?:[!?！？؟…]|\.\.)\W*$", cue.text[-8:]) for cue in cues)
    inner_stops = sum(len(re.findall(r"\b[a-z]{4,}\. [A-Z]", cue.text)) for cue in cues)
    joins = [at for at in range(1, len(cues)) if not ends_sentence(cues[at - 1].text)]
    unfinished = {at for at in joins if _UNFINISHED.search(cues[at - 1].text[-8:])}
    sample = " ".join(cue.text for cue in cues[:500])
    if 2 * sum(map(str.islower, sample)) < sum(map(str.isalpha, sample)) or sample.islower():
        has_inner_stops = bool(re.search(r"[。।|۔] ?\w|[^\W\d]{2}\. ?\w", sample))
        return set(joins) - unfinished if len(joins) >= max(2, 10 * stops) and not has_inner_stops else set()
    capitals = {at for at in joins if cues[at].text.lstrip('"“„«¿¡')[:1].isupper()}
    ends = capitals - unfinished
    # Some editors put a capital on every line, and German has one on every noun.
    is_common = len(ends) > max(stops + inner_stops, 1 + bool(stops)) and 2 * len(ends) >= len(joins)
    return ends if is_common and len(ends) > 0.85 * len(capitals) else set()


def _sentences(cues: Sequence[Cue], language: str, *, is_cased: bool, is_punctuated: bool) -> Iterator[Cue]:
    lines = _CONTINUATION_DOTS.sub("\n", "\n".join(cue.text for cue in cues)).split("\n")
    cues = [replace(cue, text=line) for cue, line in zip(cues, lines, strict=True)]
    cues = merged(cues, functools.partial(_as_one_word, language))
    text, offsets, pauses = join_lines(cue.text for cue in cues), [0], {}
    for before, cue in itertools.pairwise(cues):
        pauses[end := offsets[-1] + len(before.text)] = extent([cue])[0] - extent([before])[1]
        offsets.append(text.index(cue.text, end))

    def parts(start: int, end: int) -> Iterator[Cue]:
        """What each cue has of this stretch of the text."""
        for at in range(bisect.bisect_right(offsets, start) - 1, bisect.bisect_left(offsets, end)):
            own, (shown, hidden) = cues[at].text, extent([cues[at]])
            first, last, pace = max(start - offsets[at], 0), end - offsets[at], (hidden - shown) / len(own)
            if words := own[first:last].strip():
                yield Cue(words, (shown + first * pace, hidden if last >= len(own) else shown + last * pace))

    start = 0
    for end in _sentence_ends(text, pauses, language=language, is_cased=is_cased):
        if any(map(str.isalnum, text[start:end])):
            own, whole = list(parts(start, end)), text[start:end].strip()
            yield from own if _lacks_punctuation(own, is_cased=is_cased) else [Cue(whole, extent(own))]
            start = end
    rest = list(parts(start, len(text)))
    is_sentence = 0 < len(rest) <= MAX_CUES_WITHOUT_FULL_STOP and rest[0].text[0].isupper()
    if is_punctuated and is_sentence and all(part.text[0].islower() for part in rest[1:]):  # It only lacks a full stop.
        yield Cue(text[start:].strip(), extent(rest))
    else:
        yield from (part for part in rest if any(map(str.isalnum, part.text)))


def _as_one_word(language: str, before: Cue, cue: Cue) -> str | None:
    """Before a capital, a hyphen more often marks someone who is cut off, except in German with its nouns."""
    is_compound = language == "de" and before.text.rpartition(" ")[2][:1].isupper()
    if before.text[-1] not in "-‐" or (cue.text[0].isupper() and not is_compound):
        return None
    return None if "\n" in (text := mend_hyphens(f"{before.text}\n{cue.text}", language)) else text


def _lacks_punctuation(parts: Sequence[Cue], *, is_cased: bool) -> bool:
    """Whether the full stop after these parts only happens to follow a stretch that has none."""
    start, end = extent(parts)
    characters = sum(len(part.text) * (3 if is_unspaced(part.text[0]) else 1) for part in parts)
    is_raw = is_cased and parts[0].text[0].islower() and not any("," in part.text for part in parts[:-1])
    is_long = characters > MAX_SENTENCE_CHARACTERS or end - start > MAX_SENTENCE_SECONDS
    return is_long or (is_raw and len(parts) > MAX_CUES_WITHOUT_FULL_STOP)
