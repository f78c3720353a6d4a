"""Where sentences end in running text, in any script.

pysbd judges only the doubtful full stops, from the words around them. On a whole transcript its time is quadratic,
it loses text that holds its private marker characters, and one open quotation mark joins many sentences.
"""

import functools
import re
import warnings
from collections.abc import Iterator
from typing import Any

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
