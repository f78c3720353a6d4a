"""Gathers the pairs of an export from one workspace or several: at which times, in which split, and which stay out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from sslsdata.corpus.captions.text import words_of
from sslsdata.corpus.footage.fingerprints import footage_key
from sslsdata.corpus.footage.leaks import SetAside, compare
from sslsdata.corpus.footage.overlaps import Footage
from sslsdata.corpus.ingest import changes_between, read_corpus
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.exports.options import UNSURE, Filters
from sslsdata.messages import counted
from sslsdata.records import CAPTION_KINDS, Pair, Piece, Rejection, Sentence, Span, to_seconds
from sslsdata.runner.workers import Workers
from sslsdata.store.corrections import corrected_spans, lacks_corrections
from sslsdata.store.features import describe_features
from sslsdata.store.keys import sentence_ids
from sslsdata.store.pairs import Provenance, read_pairs, read_provenance, require_current_pairs
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Item:
    """A pair with its piece, and the caption that it came from, which is empty for an uncaptioned video."""

    pair: Pair
    piece: Piece
    sentence: Sentence

    @property
    def span(self) -> Span:
        return self.pair.span_in(self.piece)

    @property
    def is_at_label(self) -> bool:
        return self.pair.confidence == 1 and self.span == self.sentence.label and not self.pair.corrected

    def changed(self, span: Span | None = None, **fields: Any) -> "Item":
        """With other fields of its pair. A new `span` is on the piece's clock, and has no clip yet."""
        if span and span != self.span:
            start, end = (to_seconds(edge + self.piece.offset) for edge in (span.start, span.end))
            fields |= {"start": start, "end": end, "clip": None}
        return replace(self, pair=replace(self.pair, **fields))


@dataclass
class Part:
    """One workspace's share. `pairs` are those of its cut, and `items` are wanted. `remark` is about its sources.

    `left_out` counts the others by reason, and `unsure` has the confidences of those below --min-confidence.
    """

    workspace: Workspace
    name: str
    pieces: list[Piece]
    pairs: list[Pair]
    provenance: Provenance
    remark: str | None = None
    items: list[Item] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    unsure: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, workspace: Workspace, name: str = "") -> "Part":
        return cls(workspace, name, read_pieces(workspace), list(read_pairs(workspace)), read_provenance(workspace))

    def leave_out(self, reasons: Sequence[str | None]) -> None:
        """Takes a reason, or None, for each item."""
        self.items = [item for item, reason in zip(self.items, reasons, strict=True) if not reason]
        self.left_out.update(filter(None, reasons))

    def fail(self, reasons: Sequence[str | None]) -> list[Rejection]:
        """The same for items that cannot be written. Gives a row for each, whose reason may name a file."""
        rows = [Rejection(i.pair.video, i.pair.text, each) for i, each in zip(self.items, reasons, strict=True) if each]
        self.leave_out([each and "that could not be exported" for each in reasons])
        return rows


@contextmanager
def with_added(workspace: Workspace, options: Filters, *, lock: bool = True) -> Iterator[list[Workspace]]:
    """The workspace, and after it those of --add, which are locked meanwhile."""
    others = list(dict.fromkeys(map(Workspace.at, options.added)))
    if workspace in others:
        raise UsageError(f"--add {workspace.shown()} is the workspace that is added to. Name another one.")
    with ExitStack() as locks:
        for other in others:
            if not other.exists:
                raise UsageError(f"--add {other.shown()} is not a workspace.")
            if lock:
                locks.enter_context(other.locked())
        yield [workspace, *others]


def gather(workspaces: Sequence[Workspace], options: Filters, workers: Workers) -> list[Part]:
    """The first workspace is the base, and the others join its train. Refuses pairs that are out of date.

    They go by their folders' names, since a card that is published must hold no path.
    """
    parts, names = [], [each.root.name for each in workspaces]
    for at, workspace in enumerate(workspaces):
        try:
            parts.append(part := Part.of(workspace, names[at] + f" ({at + 1})" * (names.count(names[at]) > 1)))
            part.remark = require_fresh_pairs(part)
            if not part.pairs:
                raise UsageError(f"The last cut gave no pairs. {workspace.shown('rejected.parquet')} says why.")
        except UsageError as error:
            raise UsageError(f"--add {workspace.shown()}: {error}" if at else str(error)) from None
    select(parts, options, workers)
    return parts


def require_fresh_pairs(part: Part) -> str | None:
    """Gives a remark if the pairs could not all be checked, or lack new videos.

    Sources that are away are no reason to refuse, since the workspace may have been copied to another machine.
    """
    workspace, pieces = part.workspace, part.pieces
    remedy = f"Run {workspace.command('segment-corpus')} first, which does only what has changed."
    require_current_pairs(workspace, pieces)
    if lacks_corrections(workspace, pieces, part.pairs):
        raise UsageError(f"The corrections have changed since the pairs were cut. {remedy}")
    if not (options := workspace.recall("corpus", BuildOptions)):
        return None
    try:
        changes = changes_between(pieces, read_corpus(workspace, options, Workers()).pieces)
    except SslsdataError as error:
        sources = (path for path in (options.root, options.captions, options.features) if path)
        if all(map(Path.exists, sources)) and changes_between(pieces, []).unusable:
            raise UsageError(f"The corpus can no longer be read as it was when the pairs were cut: {error}") from None
        return "absent, so not checked for changes since the cut"
    if outdated := changes.describe_outdated():
        raise UsageError(f"The corpus has changed since the pairs were cut: {'; '.join(outdated)}. {remedy}")
    remarks = {"added since the cut, and so left out": changes.added, "absent, so not checked": changes.gone}
    return "; ".join(f"{counted(len(names), 'piece')} {how}" for how, names in remarks.items() if names) or None


def select(parts: Sequence[Part], options: Filters, workers: Workers) -> None:
    """Fills in each part's `items` and what was left out."""
    base = parts[0]
    if options.official_splits and not has_official_splits(base):
        raise UsageError("--official-splits needs a benchmark that has them: PHOENIX, How2Sign, OpenASL or BOBSL.")
    compares = options.for_trainer or options.drops_copies
    footage, excluded = compare([(part.workspace, part.pieces) for part in parts], workers if compares else None)
    for part, barred in zip(parts, excluded, strict=True):
        _place(part, options, is_added=part is not base)
        confidences = {item.pair.confidence for item in part.items if not item.is_at_label}
        if options.min_confidence and confidences == {None}:
            raise UsageError(
                "These pairs have no confidence to filter by. It takes captions and `segment-corpus --decoder align`."
            )
        keys = {piece.piece_id: footage_key(piece) for piece in part.pieces}
        shown = (barred.shows(keys[item.piece.piece_id], item.span) for item in part.items)
        part.leave_out(["that show footage which --exclude bars" if each else None for each in shown])
    held = _held_out(base, options, footage) if options.for_trainer else {}
    for part in parts:
        reasons = [options.objection(item.pair, item.piece, item.sentence) for item in part.items]
        part.unsure = [
            item.pair.confidence or 0 for item, why in zip(part.items, reasons, strict=True) if why == UNSURE
        ]
        part.leave_out(reasons)
        if held:
            part.leave_out(list(_leaks(part, held, is_added=part is not base)))
        if compares and (blind := sum(not footage.has_seen(piece) for piece in part.pieces)) and len(parts) > 1:
            remark = f"{blind:,} without frames to compare, so checked by ids, files and captions only"
            part.remark = "; ".join(filter(None, (part.remark, remark)))
    if options.drops_copies:
        _merge_copies(parts, footage)
    _separate_ids(parts, options)


def has_official_splits(part: Part) -> bool:
    return any(sentence.official_split for piece in part.pieces for sentence in piece.sentences)


def _split_of(piece: Piece, options: Filters, sentence: Sentence | None) -> str:
    return piece.split if options.official_splits is False else piece.split_of(sentence)


def _place(part: Part, options: Filters, *, is_added: bool) -> None:
    """Gives each pair its split and its times. At its label, even a sentence that the cut left out is a pair.

    A reviewer's decision wins over a label.
    """
    cut, ids, reasons = defaultdict[str, dict[int, Pair]](dict), sentence_ids(part.pieces), list[str | None]()
    for each in part.pairs:
        cut[each.piece_id][each.index] = each
    decided = corrected_spans(part.workspace, part.pieces)
    is_official = options.for_trainer and options.official_splits is not False and has_official_splits(part)
    for piece in part.pieces:
        pairs, split_of = cut[piece.piece_id], partial(_split_of, piece, options)
        held = [each.label for each in piece.sentences if each.label and split_of(each) != "train"]
        for position, sentence in enumerate(piece.sentences or [Sentence("", index) for index in pairs]):
            pair, split = pairs.get(sentence.index), "train" if is_added else split_of(sentence)
            fields: dict[str, Any] = piece.for_pairs() | {"split": split}
            if sentence.label and options.takes_label(split) and position not in decided[piece.piece_id]:
                name = ids[piece.piece_id][position]
                pair = pair or Pair(
                    id=name, index=sentence.index, text=sentence.text, start=0, end=0, confidence=1, clip=None, **fields
                )
                item = Item(pair, piece, sentence).changed(
                    sentence.label, confidence=1.0, raw_confidence=None, **fields
                )
            elif pair:
                item = Item(replace(pair, **fields), piece, sentence)
                if options.takes_label("test") and split_of(sentence) == "train":
                    item = item.changed(_clear_of(item.span, sentence.label, held))
            else:
                continue
            part.items.append(item)
            if is_official and not sentence.official_split and not piece.is_split_given:
                reasons.append("in no official split")
            elif is_official and is_added and sentence.official_split != "train":
                reasons.append("of its own official dev or test")
            else:
                reasons.append(None)
    part.leave_out(reasons)


def _clear_of(span: Span, label: Span | None, held: Sequence[Span]) -> Span | None:
    """A cut that reaches into a neighbour of dev or test, without those frames, if at least half of it is left."""
    if not (label and held):
        return None
    start = max((each.end for each in held if each.end <= label.start), default=0)
    end = min((each.start for each in held if each.start >= label.end), default=span.end)
    kept = span.intersection(Span(start, end))
    return kept if kept and 2 * kept.length >= span.length else None


def _held_out(base: Part, options: Filters, footage: Footage) -> dict[str, SetAside]:
    """By split, what its pairs must not repeat. No filter changes that."""
    held = {"train": SetAside(footage), "dev": SetAside(footage)}
    for piece in base.pieces:
        splits = [_split_of(piece, options, sentence) for sentence in piece.sentences] or [piece.split]
        held["train"].add(piece, [split != "train" for split in splits])
        held["dev"].add(piece, [split == "test" for split in splits])
    return held


def _leaks(part: Part, held: dict[str, SetAside], *, is_added: bool) -> Iterator[str | None]:
    """For each item, how it repeats a later split. A benchmark keeps its own dev, and the texts that it repeats."""
    judged: dict[tuple[str, str], tuple[str, bool, set[int]]] = {}
    for item in part.items:
        piece, split, is_official = item.piece, item.pair.split, item.sentence.official_split and not is_added
        if split == "test" or (is_official and item.sentence.official_split == split == "dev"):
            yield None
            continue
        if (piece.piece_id, split) not in judged:
            # A copy stays out whole, since its frames may differ here and there.
            is_copy = not is_official and held[split].shared_frames(piece) >= 0.8 * piece.frames
            is_copy |= is_added and held[split].has_id_of(piece)
            repeated = set() if is_official else held[split].repeated_captions(piece)
            judged[piece.piece_id, split] = footage_key(piece), is_copy, repeated
        key, is_copy, repeated = judged[piece.piece_id, split]
        later = "dev or test" if split == "train" else "test in dev"
        if is_copy or held[split].shows(key, item.span):
            yield f"that repeat footage of {later}"
        else:
            yield f"that repeat a long run of the captions of {later}" if item.sentence.index in repeated else None


def _merge_copies(parts: Sequence[Part], footage: Footage) -> None:
    """Keeps each sentence of shared footage once: from the best copy that has it, with any copy's licence."""
    kept, waiting = _Kept(footage), list[tuple[tuple[object, ...], Part, int]]()
    for at, part in enumerate(parts):
        keys = kept.take_in(part)
        for number, item in enumerate(part.items):
            pair, piece = item.pair, item.piece
            if piece.piece_id in keys and footage.is_shared(keys[piece.piece_id], item.span):
                kind = CAPTION_KINDS.index(piece.caption_kind) if pair.text else len(CAPTION_KINDS)
                rank = at, kind, not pair.corrected, bool(piece.duplicate_of), -piece.frames, piece.identity
                waiting.append((rank, part, number))
    reasons = {(part.name, number): kept.offer(part, number) for _, part, number in sorted(waiting, key=itemgetter(0))}
    for part in parts:
        part.leave_out([reasons.get((part.name, number)) for number in range(len(part.items))])


class _Kept:
    """The pairs of shared footage that an export holds so far, numbered from 1. Pieces go by their `id`.

    Two pairs are one sentence if copies give them the same words, or else if they show mostly the same frames.
    """

    def __init__(self, footage: Footage) -> None:
        self._footage, self._frames = footage, footage.coverage()
        self._places = list[tuple[Part, int]]()
        self._keys, self._wordings = dict[int, str](), dict[int, set[str]]()
        # By a family of copies and a wording: the kept pairs, and the pieces on which a reviewer rejected it.
        self._numbers = defaultdict[tuple[str, str], list[int]](list)
        self._rejected = defaultdict[tuple[str, str], set[int]](set)
        self._turns = Counter[tuple[int, str]]()

    def take_in(self, part: Part) -> dict[str, str]:
        """Notes the part's pieces that share footage, and gives their keys by `piece_id`."""
        keys = {each.piece_id: key for each in part.pieces if self._footage.is_shared(key := footage_key(each))}
        decided = corrected_spans(part.workspace, part.pieces) if keys else {}
        for piece in (piece for piece in part.pieces if piece.piece_id in keys):
            self._keys[id(piece)], self._wordings[id(piece)] = keys[piece.piece_id], set(map(wording, piece.texts))
            family = self._footage.family[keys[piece.piece_id]]
            for position in (position for position, span in decided[piece.piece_id].items() if not span):
                self._rejected[family, wording(piece.sentences[position].text)].add(id(piece))
        return keys

    def offer(self, part: Part, place: int) -> str | None:
        """Keeps one of the part's items, or says why not. An official dev or test pair is always kept."""
        item = part.items[place]
        key, text = self._keys[id(item.piece)], wording(item.pair.text)
        words, is_fixed = (self._footage.family[key], text), item.sentence.official_split == item.pair.split != "train"
        # A text that a video repeats is matched by its turn.
        turn = self._turns[id(item.piece), text]
        self._turns[id(item.piece), text] += 1
        if self._rejected[words] - {id(item.piece)} and not (item.pair.corrected or is_fixed):
            return "rejected in review on a copy"
        twin = self._numbers[words][turn] if text and turn < len(self._numbers[words]) else self._showing(item, text)
        if twin and not is_fixed:
            other, at = self._places[twin - 1]
            other.items[at] = other.items[at].changed(licence=other.items[at].pair.licence or item.pair.licence)
            return "that repeat footage which the export holds (--keep-duplicates keeps them)"
        self._places.append((part, place))
        self._numbers[words].append(len(self._places))
        self._frames.mark(key, item.span, len(self._places))
        return None

    def _showing(self, item: Item, text: str) -> int | None:
        marks = self._frames.within(self._keys[id(item.piece)], item.span)
        for number in np.unique(marks).tolist():
            part, place = self._places[number - 1]
            # A pair that stands for another sentence of this video does not stand for this one too.
            theirs = wording(part.items[place].pair.text)
            if part.items[place].piece is item.piece or (theirs != text and theirs in self._wordings[id(item.piece)]):
                marks = marks[marks != number]
        return int(np.bincount(marks).argmax()) if 2 * len(marks) > item.span.length else None


def _separate_ids(parts: Sequence[Part], options: Filters) -> None:
    """Two workspaces may give one id to the same pair, or to pairs of videos that share a platform id."""
    taken: dict[str, Item] = {}
    for at, part in enumerate(parts if len(parts) > 1 else (), 1):
        rivals = [taken.get(item.pair.id) for item in part.items]
        part.items = [
            item.changed(id=f"{item.pair.id}-{at}") if rival else item
            for item, rival in zip(part.items, rivals, strict=True)
        ]
        # Tokens are stored under the id.
        is_same = [
            rival and (not options.takes_label("test") or rival.piece.digests == item.piece.digests)
            for item, rival in zip(part.items, rivals, strict=True)
        ]
        part.leave_out(["that the export holds already" if each else None for each in is_same])
        taken |= {item.pair.id: item for item in part.items}


def wording(text: str) -> str:
    """PHOENIX's texts have no capitals and no punctuation, and captions do."""
    return " ".join(words_of(text))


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
