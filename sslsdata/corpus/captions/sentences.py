"""Turns cues, which are cut to fit a screen, into sentences, in any script.

pysbd judges only the doubtful full stops, from the words around them. On a whole transcript its time is quadratic,
it loses text that holds its private marker characters, and one open quotation mark joins many sentences.
"""

import bisect
import functools
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from sslsdata.corpus.captions.cues import Cue, ends_sentence, follows_closely, in_time_order, is_unspaced, join_lines
from sslsdata.corpus.captions.parallel import lanes
from sslsdata.corpus.captions.text import standard_tag

_CLOSERS = "\"'”’»«“)\\]」』）》"
_END = re.compile(
    rf"(?:(?<![.!?…])[.!?…‼⁇⁈⁉]++|(?<=[ά-ώ]);)[{_CLOSERS}]*+(?: »(?= |$))?(?= |$)"
    rf"|(?:[。！？｡।॥؟۔።፧։។៕။᠃᙮།\u037e]|(?<=[ぁ-鿿])[!?．])[。！？!?]*+[\"”’)」』）》]*+(?!と[言い思]|って)"
)
_OPENERS = " \"'“‘„«»([¿¡-–—"
# With a capital, these words open a sentence, even after `plan B.` or after a title with no full stop.
OPENING = re.compile(
    r"(?:The|This|That|These|There|Here|It|He|She|We|They|You|His|Her|My|Our|And|But|So|Now|Then|Today|What|How|When|If)"
    r"(?:['’][a-z]+)?,? [a-z]"
)
# After an abbreviation that can be a sentence's last word, so do these.
_OPENING_WORD = re.compile(
    r"(?:I|A|An|In|On|At|For|After|Before|As|All|Some|Every\w*|Please|Why|Where|Who|Do|Don|Let|Yes|Your|Their|Its"
    r"|Der|Die|Das|Ich|Wir|Es|Er|Sie|Ein|Eine|Dann|Aber|Und)(?:['’][a-z]+)?,? "
)
_ENDS_LIST = frozenset(["etc", "usw", "т.д", "т.п", "itd", "ecc", "enz", "osv", "jne"])
_BEFORE_A_NAME = frozenset(["e.g", "i.e", "cf", "vs", "v", "viz", "z.b", "d.h", "u.a", "ca", "bzw", "p.ex", "fig"])
_GERMAN = re.compile(r"\b(?:und|der|das|ist|nicht|ein|eine|ich|wir|mit|auf|wird|für|von|im|es|gibt)\b")
# Titles and the like that pysbd's lists lack, or that files without a language tag need.
_NEVER_LAST = frozenset(["sra", "srta", "dra", "mme", "mlle", "hr", "fr", "dhr", "mevr", "dott", "bzw", "ggf", "vgl"])


def guess_language(text: str) -> str:
    """English rules suit most languages. German differs most, with its `3. Oktober`, and is easy to recognise."""
    sample = text[:5000]
    if len(_GERMAN.findall(sample.lower())) > 0.08 * len(sample.split()):
        return "de"
    return "ru" if re.search("[а-я]{3}", sample) else "en"


def sentence_ends(text: str, cue_ends: set[int], *, language: str, is_cased: bool) -> Iterator[int]:
    """The offsets just past each sentence that ends with punctuation."""
    for mark in _END.finditer(text):
        end = mark.end()
        after = text[end : end + 40]
        following = after.lstrip(_OPENERS)
        if not following:
            yield end
        elif following[0] in ".…,;:!?、，":
            continue
        elif mark[0][0] == "." and not mark[0].startswith(".."):
            before = text[max(0, mark.start() - 40) : mark.start()]
            continues = is_cased and following[0].islower()
            if _is_doubtful(before.rpartition(" ")[2].lstrip(_OPENERS), language):
                if not continues and _ends_after_abbreviation(before + mark[0], after, language):
                    yield end
            elif end in cue_ends or not continues:
                yield end
        elif (
            not following[0].islower()
            or (not mark[0][0].isascii() and mark[0][0] != "…")
            or (mark[0][-1] in "!?" and (end in cue_ends or not is_cased))
        ):
            yield end


def ends_with_abbreviation(text: str) -> bool:
    """Whether the last full stop is that of a title or an initial, as far as can be told without what follows."""
    word = text.rpartition(" ")[2].lstrip(_OPENERS)
    return word.endswith(".") and (bool(re.fullmatch(r"(?:[^\W\d]\.){2,}", word)) or word[:-1].lower() in _titles())


@functools.cache
def _titles() -> frozenset[str]:
    return _NEVER_LAST | set(_segmenter("en").language_module.Abbreviation.PREPOSITIVE_ABBREVIATIONS)


@functools.cache
def _segmenter(language: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # Its patterns draw a SyntaxWarning when first compiled.
        import pysbd
    return pysbd.Segmenter(language if language in pysbd.languages.LANGUAGE_CODES else "en")


@functools.cache
def _abbreviations(language: str) -> frozenset[str]:
    modules = (_segmenter(code).language_module for code in (language, "en"))
    return _NEVER_LAST | {word.strip() for module in modules for word in module.Abbreviation.ABBREVIATIONS}


def _is_doubtful(word: str, language: str) -> bool:
    is_ordinal = language != "en" and word.isdecimal() and len(word) <= 2
    is_initial = len(word) == 1 and word.upper() != word.lower()
    return is_ordinal or is_initial or "." in word or word.lower() in _abbreviations(language)


def _ends_after_abbreviation(before: str, after: str, language: str) -> bool:
    word = before.rpartition(" ")[2].lstrip(_OPENERS).rstrip(".")
    if word.lower() in _NEVER_LAST or (len(word) == 1 and re.match(r" [^\W\d]\.", after)):
        return False
    if len(word) == 1 and OPENING.match(after.lstrip()):
        return True
    if word.lower() in _ENDS_LIST and after.lstrip(_OPENERS)[:1].isalpha():
        return True
    is_opening = OPENING.match(after.lstrip(_OPENERS)) or _OPENING_WORD.match(after.lstrip(_OPENERS))
    if is_opening and len(word) > 1 and not word.isdecimal() and word.lower() not in _titles() | _BEFORE_A_NAME:
        return True
    left, right = " ".join(before.split()[-3:]), " ".join(after.split()[:2])
    return all(_splits(left, right, code) for code in ({language, "en"} if word.istitle() else {language}))


@functools.lru_cache(maxsize=4096)
def _splits(left: str, right: str, language: str) -> bool:
    sentences = _segmenter(language).processor(f"{left} {right}").process()
    return any(left.endswith(sentence.strip()[-len(left) :]) for sentence in sentences[:-1])


# Text that runs on for longer than this is taken to lack punctuation, not to be one sentence.
MAX_SENTENCE_CHARACTERS = 500
MAX_SENTENCE_SECONDS = 60.0
MAX_CUES_WITHOUT_FULL_STOP = 3

# A cue that ends so is in mid-sentence, whatever follows.
_UNFINISHED = re.compile(
    r"(?:[,:;]|\b(?:the|a|and|or|of|to|in|at|with|from|for|by|is|my|der|die|das|den|dem|und|mit|von|im|eine[nmr]?"
    r"|le|la|les|de|du|et|el|los|y|con|il|di|w|z|i|в|и|с))$"
)


def regroup(cues: Sequence[Cue], *, language: str | None = None) -> Iterator[Cue]:
    """Sentences, from cues in time order with one line each. Times inside a cue are in proportion to its text."""
    sample = " ".join(cue.text for cue in cues[:500])
    language = standard_tag(language).partition("-")[0] or guess_language(sample)
    is_cased = sample != sample.lower()
    is_punctuated = bool(re.search(r"[.!?](?: |$)", sample))

    def sentences(lane: Sequence[Cue]) -> Iterator[Cue]:
        for passage in _passages(lane):
            if passage[0].seconds and not passage[0].problem:
                yield from _sentences(passage, language=language, is_cased=is_cased, is_punctuated=is_punctuated)
            else:
                yield from passage

    running, aside = lanes(cues)
    return iter(in_time_order([*sentences(running), *sentences(aside)])) if aside else sentences(running)


def _passages(cues: Sequence[Cue]) -> Iterator[Sequence[Cue]]:
    """Runs of cues that no sentence leaves. A cue that cannot be used stands alone."""
    first, unmarked = 0, _unmarked_ends(cues)
    for at, (before, cue) in enumerate(itertools.pairwise(cues), start=1):
        is_apart = not follows_closely(before, cue) or before.problem or cue.problem or before.is_sung != cue.is_sung
        if is_apart or at in unmarked or (before.text[-1].isalnum() and OPENING.match(cue.text)):
            yield cues[first:at]
            first = at
    if cues:
        yield cues[first:]


def _unmarked_ends(cues: Sequence[Cue]) -> set[int]:
    """The cues that begin a sentence, if their captioner writes question marks but leaves out full stops."""
    stops = sum(ends_sentence(cue.text) and not re.search(r"(?:[!?！？؟…]|\.\.)\W*$", cue.text[-8:]) for cue in cues)
    joins = [at for at in range(1, len(cues)) if not ends_sentence(cues[at - 1].text)]
    unfinished = {at for at in joins if _UNFINISHED.search(cues[at - 1].text[-8:])}
    sample = " ".join(cue.text for cue in cues[:500])
    if 2 * sum(map(str.islower, sample)) < sum(map(str.isalpha, sample)) or sample.islower():
        has_inner_stops = bool(re.search(r"[.。।۔] ?\w", sample))
        return set(joins) - unfinished if len(joins) >= max(3, 10 * stops) and not has_inner_stops else set()
    capitals = {at for at in joins if cues[at].text.lstrip('"“„«¿¡')[:1].isupper()}
    ends = capitals - unfinished
    # Some editors put a capital on every line, and German has one on every noun.
    is_habit = (
        len(ends) > max(stops, 1 + bool(stops)) and 2 * len(ends) >= len(joins) and len(ends) > 0.85 * len(capitals)
    )
    return ends if is_habit else set()


def _sentences(cues: Sequence[Cue], *, language: str, is_cased: bool, is_punctuated: bool) -> Iterator[Cue]:
    text = join_lines(cue.text for cue in cues)
    offsets = [0]
    for before, cue in itertools.pairwise(cues):
        offsets.append(text.index(cue.text, offsets[-1] + len(before.text)))
    cue_ends = {offset + len(cue.text) for offset, cue in zip(offsets, cues, strict=True)}

    def parts(start: int, end: int) -> Iterator[Cue]:
        for at in range(bisect.bisect_right(offsets, start) - 1, bisect.bisect_left(offsets, end)):
            if (part := _part(cues[at], max(start - offsets[at], 0), end - offsets[at])).text:
                yield part

    start = 0
    for end in sentence_ends(text, cue_ends, language=language, is_cased=is_cased):
        if any(character.isalnum() for character in text[start:end]):
            sentence = list(parts(start, end))
            yield from sentence if _lacks_punctuation(sentence, is_cased=is_cased) else [_joined(sentence)]
            start = end
    rest = list(parts(start, len(text)))
    if is_punctuated and _only_lacks_full_stop(rest):
        yield _joined(rest)
    else:
        yield from (part for part in rest if any(character.isalnum() for character in part.text))


def _part(cue: Cue, first: int, last: int) -> Cue:
    assert cue.seconds
    start, end = cue.seconds
    per_character = (end - start) / len(cue.text)
    until = end if last >= len(cue.text) else start + last * per_character
    return Cue(cue.text[first:last].strip(), (start + first * per_character, until))


def _extent(parts: Sequence[Cue]) -> tuple[float, float]:
    times = [time for part in parts for time in part.seconds or ()]
    return min(times), max(times)


def _joined(parts: Sequence[Cue]) -> Cue:
    return Cue(join_lines(part.text for part in parts), _extent(parts))


def _lacks_punctuation(parts: Sequence[Cue], *, is_cased: bool) -> bool:
    """Whether the full stop after these parts only happens to follow a stretch that has none."""
    start, end = _extent(parts)
    characters = sum(len(part.text) * (3 if is_unspaced(part.text[0]) else 1) for part in parts)
    is_raw = is_cased and parts[0].text[0].islower() and not any("," in part.text for part in parts[:-1])
    is_long = characters > MAX_SENTENCE_CHARACTERS or end - start > MAX_SENTENCE_SECONDS
    return is_long or (is_raw and len(parts) > MAX_CUES_WITHOUT_FULL_STOP)


def _only_lacks_full_stop(parts: Sequence[Cue]) -> bool:
    is_short = 0 < len(parts) <= MAX_CUES_WITHOUT_FULL_STOP
    return is_short and parts[0].text[0].isupper() and all(part.text[0].islower() for part in parts[1:])
