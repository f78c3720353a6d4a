"""--add: other workspaces' pairs join train, unless they show what dev or test shows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace

from sslsdata.corpus.footage.fingerprints import Fingerprints, borrow_fingerprints, footage_key
from sslsdata.corpus.footage.lists import marks_of, marks_sought
from sslsdata.errors import UsageError
from sslsdata.exports.contents import Item
from sslsdata.exports.leaks import uses_official_splits
from sslsdata.exports.options import SourceOptions
from sslsdata.exports.parts import Part
from sslsdata.records import Piece, Span, normal_text
from sslsdata.runner.workers import Workers
from sslsdata.store.features import describe_features

_LEAKS = "that repeat footage of dev or test"
_REPEATS = "that repeat footage of train (--keep-duplicates keeps them)"
_SAME_ID = "that the export holds already"


@dataclass(frozen=True)
class HeldOut:
    """What dev and test hold before any filter: their texts, and by each piece's footage the frames."""

    texts: set[str] = field(default_factory=set)
    spans: dict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))

    def count_texts(self, items: Sequence[Item]) -> int:
        return sum(_wording(item.pair.text) in self.texts for item in items)


@dataclass(frozen=True)
class _Shared:
    """Footage of an added piece that `other` has too. `share` is how much of the added piece it is."""

    other: str
    is_copy: bool
    share: float
    own_spans: list[Span]
    other_spans: list[Span]


def held_out_of(base: Part, options: SourceOptions) -> HeldOut:
    held, is_official = HeldOut(), uses_official_splits(base.workspace, base.pieces, options, for_trainer=True)
    for piece in base.pieces:
        whole = Span(0, piece.frames)
        for sentence in piece.sentences:
            if ((sentence.official_split if is_official else None) or piece.split) != "train":
                held.texts.add(_wording(sentence.text))
                if is_official:
                    held.spans[footage_key(piece)].append(sentence.label or sentence.cue or whole)
        if not is_official and piece.split != "train":
            held.spans[footage_key(piece)].append(whole)
    held.texts.discard("")
    return held


def require_same_features(parts: Sequence[Part]) -> None:
    base, *others = parts
    if not (spec := base.workspace.record.features):
        return
    for part in others:
        if (own := part.workspace.record.features) != spec:
            names = [name for name, value in asdict(spec).items() if own and asdict(own)[name] != value]
            theirs = f"{describe_features(own)}, which differ in {' and '.join(names)}" if own else "none"
            raise UsageError(
                f"Features of two kinds cannot be mixed. {base.workspace.shown()} has {describe_features(spec)}, and "
                f"{part.workspace.shown()} has {theirs}. Run `sslsdata extract-features` with the same options in both."
            )


def merged(parts: Sequence[Part], held: HeldOut, *, keep_duplicates: bool, workers: Workers) -> list[Part]:
    """The first is the base, and stays as it is. Each other one is checked against all before it."""
    workspace, checked = parts[0].workspace, []
    for part in parts:
        unseen = borrow_fingerprints(workspace, part.workspace, part.pieces, workers)
        blind = f"{len(unseen):,} without pictures to compare, so checked by ids and identical files only"
        checked.append(replace(part, remark="; ".join(filter(None, (part.remark, blind if unseen else None))) or None))
    overlaps: dict[str, list[_Shared]] = defaultdict(list)
    for each in Fingerprints(workspace).overlaps(footage_key(piece) for part in parts for piece in part.pieces):
        overlaps[each.first].append(_Shared(each.second, each.is_copy, each.shares[0], *each.spans))
        overlaps[each.second].append(_Shared(each.first, each.is_copy, each.shares[1], *each.spans[::-1]))
    marked: dict[str, list[Piece]] = defaultdict(list)
    ids, exported, result = set[str](), set[str](), list[Part]()
    for part in checked:
        if result:
            shared = {piece.piece_id: [*_alike(piece, marked), *overlaps[footage_key(piece)]] for piece in part.pieces}
            objections = [
                _objection(item, shared[item.piece.piece_id], held, set() if keep_duplicates else exported)
                or (_SAME_ID if item.pair.id in ids else None)
                for item in part.items
            ]
            items = [item for item, objection in zip(part.items, objections, strict=True) if not objection]
            part = replace(part, items=items, left_out=part.left_out + Counter(filter(None, objections)))
        result.append(part)
        ids |= {item.pair.id for item in part.items}
        exported |= set(map(footage_key, {item.piece.piece_id: item.piece for item in part.items}.values()))
        for piece in part.pieces:
            for mark in marks_of(piece):
                marked[mark].append(piece)
    return result


def _alike(piece: Piece, marked: dict[str, list[Piece]]) -> Iterator[_Shared]:
    for other in {id(other): other for mark in marks_sought(piece) for other in marked.get(mark, ())}.values():
        yield _Shared(footage_key(other), True, 1.0, [Span(0, piece.frames)], [Span(0, other.frames)])


def _objection(item: Item, shared: Sequence[_Shared], held: HeldOut, exported: set[str]) -> str | None:
    """A copy of a video that has dev or test in it is left out whole, since its pictures may differ here and there."""
    for each in shared:
        spans = held.spans.get(each.other, ())
        is_held_out = any(one.intersection(other) for one in spans for other in each.other_spans)
        if (each.is_copy and spans) or (is_held_out and any(map(item.span.intersection, each.own_spans))):
            return _LEAKS
    for each in (each for each in shared if each.other in exported):
        within = sum(part.length for span in each.own_spans if (part := span.intersection(item.span)))
        if (each.is_copy and each.share >= 0.8) or 2 * within > item.span.length:
            return _REPEATS
    return None


def _wording(text: str) -> str:
    """PHOENIX's texts have no capitals and no punctuation, and captions do."""
    return " ".join(re.findall(r"[^\W_]+", normal_text(text).casefold()))
