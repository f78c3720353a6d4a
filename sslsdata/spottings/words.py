"""Ties each spotting to the sentences that hold its word."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sslsdata.records import FRAMES_PER_SECOND
from sslsdata.segmentation.builtin import builtin_prior
from sslsdata.segmentation.prior import text_lengths

# The usual endings of English and German. Taking too much off only makes a word commoner, and so weaker.
_ENDING = re.compile(r"(?<=\w{3})(ing|ied|ies|ed|es|en|em|er|ly|e|s|y)$")
_DOUBLED = re.compile(r"(?<=\w{2})(\w)\1$")
_RIGHT_SHARE, _MOST_RIGHT_SHARE = 0.5, 0.8
# Spotters err most near the right place, so no word counts as rarer than one sentence in about sixteen.
_LEAST_FREQUENCY = 0.06
# Signs roughly follow the words. In PHOENIX-2014T train, the place of a gloss grows by this much with that of its word.
_ORDER_SLOPE = 0.86
_SAME_SIGN_FRAMES = FRAMES_PER_SECOND


class Spotting(NamedTuple):
    """`frame` is on the clock of a piece."""

    frame: int
    word: str
    probability: float


def stems_of(text: str) -> list[str]:
    """Scripts without spaces give each character. The number that tells a gloss's variants apart is dropped."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    spaced = "".join(f" {each} " if unicodedata.east_asian_width(each) == "W" else each for each in folded)
    # Vowel signs are part of their words, though they are no letters.
    words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in spaced).split()
    return [_stem(word.rstrip("0123456789") or word) for word in words]


def tie_to_sentences(spottings: Iterable[Spotting], texts: Sequence[str]) -> np.ndarray:
    """Rows of a sentence, a frame, and the log odds that the sentence gains by covering it, in order of sentence.

    Half of a spotting's gain is for its own frame, and half for where it puts the middle of the sentence.
    """
    places: dict[str, dict[int, float]] = defaultdict(dict)
    for sentence, text in enumerate(texts):
        stems, positions = stems_of(text), defaultdict(list)
        for position, stem in enumerate(stems):
            positions[stem].append((position + 0.5) / len(stems))
        for stem, shares in positions.items():
            places[stem][sentence] = sum(shares) / len(shares)
    distinct, rows = _distinct(spottings), []
    usual = np.mean([each.probability for each in distinct]) if distinct else 1
    durations = builtin_prior().durations.expected_frames(text_lengths(texts))
    for frame, word, probability in distinct:
        # A spotter's probabilities rank its rows, but say little about how many are right.
        right, stems = min(_RIGHT_SHARE * probability / usual, _MOST_RIGHT_SHARE), stems_of(word)
        sentences = set.intersection(*(set(places[stem]) for stem in stems))
        gain = np.log1p(right / (1 - right) / (len(sentences) / len(texts) + _LEAST_FREQUENCY))
        for sentence in sentences:
            middle = frame + _ORDER_SLOPE * (0.5 - places[stems[0]][sentence]) * durations[sentence]
            rows += [(sentence, frame, gain / 2), (sentence, middle, gain / 2)]
    return np.array(sorted(rows), dtype=float).reshape(-1, 3)


def _stem(word: str) -> str:
    for _ in range(2):
        word = _ENDING.sub("", word)
    return _DOUBLED.sub(r"\1", word)


def _distinct(spottings: Iterable[Spotting]) -> list[Spotting]:
    """One sign that is spotted in several windows counts once, where it is likeliest."""
    by_word: dict[frozenset[str], list[list[Spotting]]] = defaultdict(list)
    for spotting in sorted(spottings):
        if spotting.probability and (stems := frozenset(stems_of(spotting.word))):
            if not by_word[stems] or spotting.frame - by_word[stems][-1][-1].frame > _SAME_SIGN_FRAMES:
                by_word[stems].append([])
            by_word[stems][-1].append(spotting)
    return [max(run, key=lambda each: each.probability) for runs in by_word.values() for run in runs]
