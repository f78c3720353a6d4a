"""Finds a sentence again after its video's captions were edited, by its text and its neighbours."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, takewhile

from rapidfuzz.distance import OSA

from sslsdata.records import normal_text

NEIGHBOURS = 3
# A mended caption may differ in one letter, and in one more for each so many that it has.
_LETTERS_PER_TYPO = 8


@dataclass(frozen=True)
class Context:
    """Where a sentence stood: which of how many with its text, and the texts on each side, nearest first."""

    occurrence: int
    occurrences: int
    before: tuple[str, ...]
    after: tuple[str, ...]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, normal_text(text).casefold())) or text


def is_mended(then: str, now: str) -> bool:
    """Whether two texts differ only in case, punctuation, spacing and a few typos."""
    allowed = 1 + len(_letters(then)) // _LETTERS_PER_TYPO
    return OSA.distance(_letters(then), _letters(now), score_cutoff=allowed) <= allowed


class Texts:
    """A video's sentences in order, as `normal_text` gives them. A place is a position among them."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = list(texts)

    def places_of(self, text: str) -> list[int]:
        text, places = normal_text(text), [-1]
        for _ in range(self.texts.count(text)):
            places.append(self.texts.index(text, places[-1] + 1))
        return places[1:]

    def context(self, place: int) -> Context:
        places = self.places_of(self.texts[place])
        return Context(places.index(place), len(places), *self._sides(place))

    def find(self, text: str, context: Context | None) -> list[int]:
        """The places that may be this sentence: none if it is gone, and several if its repeats look alike."""
        places = self.places_of(text)
        if not context or len(places) == context.occurrences == 1:
            return places
        low, high = self._anchor(context.before, text), self._anchor(context.after, text)
        between = [place for place in places if (low is None or low < place) and (high is None or place < high)]
        agreements = {place: self._agreement(place, context) for place in between}
        best = max(agreements.values(), default=0)
        likeliest = [place for place in between if agreements[place] == best]
        if len(places) == context.occurrences and places[context.occurrence] in likeliest:
            return [places[context.occurrence]]
        return likeliest if best or (low is not None and high is not None) else []

    def find_mended(self, text: str, context: Context | None) -> list[int]:
        """The same for a sentence whose caption has been mended.

        Many sentences look alike, so letters may differ only where a former neighbour tells the place.
        """
        letters = Texts(map(_letters, self.texts))
        sides = [tuple(map(_letters, side)) for side in (context.before, context.after)] if context else [(), ()]
        low, high = (letters._anchor(side, _letters(text)) for side in sides)
        if not context or (low is None and high is None and any(sides)):
            places = letters.places_of(_letters(text)) or (self._all_mended(text, context) if context else [])
            return [places[context.occurrence]] if context and len(places) == context.occurrences > 1 else places
        first = low + 1 if low is not None else max((high or 0) - NEIGHBOURS, 0)
        between = dict(enumerate(self.texts[first : first + NEIGHBOURS if high is None else high], first))
        # Former neighbours that stand between the two are not this sentence, however alike.
        outside = {self.texts[place] for place in (low, high) if place is not None}
        inside = {
            other
            for side in (context.before, context.after)
            for other in takewhile(lambda each: each not in outside, side)
        }
        return [place for place, now in between.items() if now not in inside and is_mended(text, now)]

    def find_regrouped(self, text: str, context: Context | None) -> range:
        """The places that now hold the words of a sentence, after mended full stops have split or joined it."""
        letters, own = list(map(_letters, self.texts)), _letters(text)
        whole, ends = "".join(letters), list(accumulate(map(len, letters)))
        before, after = (
            (_letters("".join(side[:1])) for side in (context.before, context.after)) if context else ("", "")
        )
        for left, right in ((before, after), (before, ""), ("", after)):
            if context and (left or right or not (before or after)) and whole.count(left + own + right) == 1:
                start = whole.index(left + own + right) + len(left)
                return range(bisect(ends, start), bisect(ends, start + len(own) - 1) + 1)
        return range(0)

    def _all_mended(self, text: str, context: Context) -> list[int]:
        """The places where it and all its neighbours may have been mended, as by search and replace."""
        then = (text, *context.before, *context.after)
        around = ((now, *chain(*self._sides(place))) for place, now in enumerate(self.texts))
        return [place for place, now in enumerate(around) if len(now) == len(then) and all(map(is_mended, then, now))]

    def _sides(self, place: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
        before = self.texts[max(place - NEIGHBOURS, 0) : place]
        return tuple(reversed(before)), tuple(self.texts[place + 1 : place + 1 + NEIGHBOURS])

    def _anchor(self, neighbours: Sequence[str], text: str) -> int | None:
        """The nearest former neighbour that still stands once, and only once."""
        found = (self.places_of(other) for other in neighbours if normal_text(other) != normal_text(text))
        return next((places[0] for places in found if len(places) == 1), None)

    def _agreement(self, place: int, context: Context) -> int:
        """How many neighbours are as they were, counting outwards to the first that differs."""
        return sum(
            len(list(takewhile(lambda pair: pair[0] == normal_text(pair[1]), zip(now, then, strict=False))))
            for now, then in zip(self._sides(place), (context.before, context.after), strict=True)
        )
