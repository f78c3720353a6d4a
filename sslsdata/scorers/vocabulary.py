"""Finds a vocabulary's words and phrases in sentences, by lemma."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from sslsdata.corpus.captions.text import UNSPACED, words_of
from sslsdata.records import grouped

Lemmas = tuple[str, ...]

_TOKEN = re.compile(r"[^\s_/-]+")
_AROUND_WORD = "".join(map(chr, range(33, 65))) + "[]{}«»„“”‘’…¿¡–—"
# Where captions do not name their language, these are tried, and the first that knows this share of the words is taken.
_USUAL_LANGUAGES, _KNOWN_SHARE = ("en", "de"), 0.7


_LEMMA_CODES = {"bs": "hbs", "hr": "hbs", "sr": "hbs", "no": "nb"}


def language_of(texts: Sequence[str], named: str | None) -> str | None:
    """Return the code of the language to find lemmas in, or None if words can only be matched as they are written."""
    from simplemma import in_target_language
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    if named:
        code = named.partition("-")[0].lower()
        return code if (code := _LEMMA_CODES.get(code, code)) in SUPPORTED_LANGUAGES else None
    sample = " ".join(texts[:100])
    return next((code for code in _USUAL_LANGUAGES if in_target_language(sample, code) >= _KNOWN_SHARE), None)


def tokens_of(text: str, language: str | None) -> list[tuple[str, str]]:
    """Return each word as it is written, and its lemma. Scripts without spaces give each character."""
    return [each for token in _TOKEN.findall(text) for each in _lemmatised(token, language)]


def lemmas_of(text: str, language: str | None) -> Lemmas:
    return tuple(lemma for _, lemma in tokens_of(text, language))


@lru_cache(maxsize=100_000)
def _lemmatised(token: str, language: str | None) -> list[tuple[str, str]]:
    from simplemma import lemmatize

    # This also drops the number that tells a gloss's variants apart.
    written = token.strip(_AROUND_WORD) or token
    lemma = written.replace("’", "'")
    # Twice, since a lemma may itself pass for an inflected form: Häuser gives Haus, and haus gives hausen.
    for _ in range(2 * bool(language)):
        lemma = lemmatize(lemma.lower(), str(language))
    lemmas = words_of(lemma)
    return [(written if len(lemmas) == 1 or each not in written else each, each) for each in lemmas]


class Vocabulary:
    """Numbered words and phrases. Those with the same lemmas share a number, and `numbers` has it for each given."""

    def __init__(self, words: Iterable[str], language: str | None) -> None:
        self.language, entries = language, dict[Lemmas, int]()
        self.numbers = [entries.setdefault(lemmas_of(word, language), len(entries)) for word in words]
        self._by_first = grouped((lemmas[0], (lemmas, number)) for lemmas, number in entries.items() if lemmas)

    def find(self, text: str) -> dict[int, tuple[str, float]]:
        """Return by number each entry that the text holds: as it is written there, and its place from 0 to 1.

        All the words of a phrase must be there, though others may stand between them. The characters of a word in a
        script without spaces must stand together.
        """
        tokens = tokens_of(text, self.language)
        places = grouped((lemma, position) for position, (_, lemma) in enumerate(tokens))
        joined = "".join(lemma for _, lemma in tokens)
        return {
            number: (
                " ".join(tokens[places[lemma][0]][0] for lemma in lemmas),
                (sum(positions) / len(positions) + 0.5) / len(tokens),
            )
            for first, positions in places.items()
            for lemmas, number in self._by_first.get(first, ())
            if all(lemma in places for lemma in lemmas)
            and (not re.match(f"[{UNSPACED}]", first) or "".join(lemmas) in joined)
        }
