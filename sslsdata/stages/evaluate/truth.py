"""What is known of the true times, which may be little of a video, and the part of a cut that it can judge."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sslsdata.segmentation.metrics import Comparison, Timed, match_sentences


@dataclass(frozen=True)
class Truth:
    """Of one video or piece. Nobody is sure of the times of the `doubted`, and the `unsigned` texts have none."""

    signed: list[Timed] = field(default_factory=list)
    doubted: list[Timed] = field(default_factory=list)
    unsigned: list[str] = field(default_factory=list)

    def compare(self, predicted: Sequence[Timed], start: float) -> Comparison:
        """A pair whose sentence is not listed is neither right nor wrong. If it lies on true spans, it is a segment."""
        matches = match_sentences(Comparison(predicted, [*self.signed, *self.doubted]))
        unsigned, kept, unknown = Counter(self.unsigned), [], set()
        for at, each in enumerate(predicted):
            if at in matches:
                kept += [each] if matches[at] < len(self.signed) else []
            elif unsigned[each.text] or (not each.text and self._surrounds(each)):
                unsigned[each.text] -= bool(each.text)
                kept.append(each)
            elif self._covers(each):
                unknown.add(len(kept))
                kept.append(each)
        return Comparison(kept, self.signed, start, frozenset(unknown))

    def only_of(self, sentences: Sequence[Timed]) -> "Truth":
        """With all other sentences set aside."""
        wanted, texts = set(match_sentences(Comparison(sentences, self.signed)).values()), {s.text for s in sentences}
        return replace(
            self,
            signed=[each for at, each in enumerate(self.signed) if at in wanted],
            doubted=[*self.doubted, *(each for at, each in enumerate(self.signed) if at not in wanted)],
            unsigned=[text for text in self.unsigned if text in texts],
        )

    def _surrounds(self, span: Timed) -> bool:
        return any(true.start < span.end for true in self.signed) and any(span.start < true.end for true in self.signed)

    def _covers(self, span: Timed) -> bool:
        shared = sum(max(min(span.end, true.end) - max(span.start, true.start), 0) for true in self.signed)
        return 2 * shared >= span.end - span.start
