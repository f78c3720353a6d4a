"""Which pairs are wanted."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from sslsdata.errors import UsageError
from sslsdata.records import SPLITS, Pair, Span, to_seconds


@dataclass(frozen=True)
class Filters:
    """The limits are inclusive. No `splits` means all of them."""

    min_confidence: float | None = None
    min_seconds: float | None = None
    max_seconds: float | None = None
    splits: tuple[str, ...] = ()
    needs_text: bool = False

    def __post_init__(self) -> None:
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise UsageError(f"The least confidence is {self.min_confidence:g}. Give a number from 0 to 1.")
        for seconds in (self.min_seconds, self.max_seconds):
            if seconds is not None and not 0 <= seconds < math.inf:
                raise UsageError(f"A limit on duration is {seconds:g} s. Give a number of seconds, 0 or more.")
        if self.max_seconds is not None and (self.min_seconds or 0) > self.max_seconds:
            raise UsageError(f"No clip lasts at least {self.min_seconds:g} s and at most {self.max_seconds:g} s.")
        if unknown := [split for split in self.splits if split not in SPLITS]:
            raise UsageError(f"There is no split {unknown[0]!r}. The splits are: {', '.join(SPLITS)}.")

    def describe(self) -> list[str]:
        rules = [
            (self.splits, f"split {' or '.join(self.splits)}"),
            (self.min_confidence, f"confidence at least {self.min_confidence}"),
            (self.min_seconds, f"at least {self.min_seconds} s"),
            (self.max_seconds is not None, f"at most {self.max_seconds} s"),
            (self.needs_text, "with text"),
        ]
        return [rule for applies, rule in rules if applies]

    def objection(self, pair: Pair) -> str | None:
        if self.splits and pair.split not in self.splits:
            return "in another split"
        if self.min_confidence:
            if pair.confidence is None:
                raise UsageError(
                    "These pairs have no confidence to filter by. Cut them with `segment-corpus --decoder align`."
                )
            if pair.confidence < self.min_confidence:
                return "not sure enough"
        # The difference of two floats may fall just short of a limit that the clip meets.
        seconds = to_seconds(frames_of(pair))
        if seconds < (self.min_seconds or 0):
            return "too short"
        if self.max_seconds is not None and seconds > self.max_seconds:
            return "too long"
        return "without text (--keep-empty keeps them)" if self.needs_text and not pair.text else None


def select_pairs(pairs: Iterable[Pair], filters: Filters) -> tuple[list[Pair], Counter[str]]:
    """Those that pass, and the number left out for each reason."""
    kept: list[Pair] = []
    left_out: Counter[str] = Counter()
    for pair in pairs:
        if objection := filters.objection(pair):
            left_out[objection] += 1
        else:
            kept.append(pair)
    return kept, left_out


def frames_of(pair: Pair) -> int:
    return Span.from_seconds(pair.start, pair.end).length
