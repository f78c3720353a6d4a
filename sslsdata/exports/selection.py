"""Which pairs are wanted."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Self

from sslsdata.errors import UsageError
from sslsdata.options import Options, by_name, option
from sslsdata.records import CAPTION_KINDS, SPLITS, Pair, Span, to_seconds

UNKNOWN_LICENCE = "unknown"
OTHER_SPLIT = "in another split"


@dataclass(frozen=True, kw_only=True)
class Filters(Options):
    """The limits are inclusive. `export`, `probe-translation`, `load_pairs` and `PairDataset` all take these."""

    min_confidence: float | None = option(None, "Leave out pairs that are less sure.", least=0, most=1, metavar="P")
    min_seconds: float | None = option(None, "Leave out shorter pairs.", least=0, metavar="S")
    max_seconds: float | None = option(None, "Leave out longer pairs.", least=0, metavar="S")
    splits: tuple[str, ...] = option((), "Write this split only. It may be repeated.", choices=SPLITS, flag="split")
    licences: tuple[str, ...] = option(
        (), "Only this licence, or unknown. * is a wildcard. It may be repeated.", flag="licence", metavar="NAME"
    )
    caption_kinds: tuple[str, ...] = option(
        (), "Only text from this source. It may be repeated.", choices=CAPTION_KINDS, flag="caption-kind"
    )
    official_splits: bool | None = option(
        None, "Split as the corpus's makers did, even within a video.  [default: for trainers, if it has any]"
    )
    keep_duplicates: bool | None = option(None, "Keep copies of other videos.  [default: not for trainers]")

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        return cls.of({name: value for name, value in by_name(keywords, cls).items() if value is not None})

    def check(self) -> None:
        if self.max_seconds is not None and (self.min_seconds or 0) > self.max_seconds:
            raise UsageError(f"No clip lasts at least {self.min_seconds:g} s and at most {self.max_seconds:g} s.")

    @property
    def needs_text(self) -> bool:
        return False

    def describe(self) -> list[str]:
        rules = [
            (self.splits, f"split {' or '.join(self.splits)}"),
            (self.licences, f"licence {' or '.join(self.licences)}"),
            (self.caption_kinds, f"{' or '.join(self.caption_kinds)} text"),
            (self.min_confidence, f"confidence at least {self.min_confidence}"),
            (self.min_seconds, f"at least {self.min_seconds} s"),
            (self.max_seconds is not None, f"at most {self.max_seconds} s"),
            (self.needs_text, "with text"),
        ]
        return [rule for applies, rule in rules if applies]

    def objection(self, pair: Pair) -> str | None:
        if self.splits and pair.split not in self.splits:
            return OTHER_SPLIT
        licence = (pair.licence or UNKNOWN_LICENCE).casefold()
        if self.licences and not any(
            fnmatchcase(licence, each.casefold().replace("[", "[[]")) for each in self.licences
        ):
            return f"under the licence {pair.licence or UNKNOWN_LICENCE!r}"
        if self.caption_kinds and pair.caption_kind not in self.caption_kinds:
            return f"with {pair.caption_kind} text" if pair.caption_kind else "with text of no known source"
        if self.min_confidence:
            if pair.confidence is None:
                return "without a confidence"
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
    pairs = list(pairs)
    if filters.min_confidence and pairs and all(pair.confidence is None for pair in pairs):
        raise UsageError(
            "These pairs have no confidence to filter by. It takes captions and `segment-corpus --decoder align`."
        )
    for pair in pairs:
        if objection := filters.objection(pair):
            left_out[objection] += 1
        else:
            kept.append(pair)
    return kept, left_out


def frames_of(pair: Pair) -> int:
    return Span.from_seconds(pair.start, pair.end).length
