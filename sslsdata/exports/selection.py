"""Gathers the pairs of an export from one workspace or several: at which times, in which split, and which stay out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from sslsdata.corpus.captions.text import words_of
from sslsdata.corpus.footage.fingerprints import footage_key
from sslsdata.corpus.footage.leaks import SetAside, compare
from sslsdata.corpus.footage.lists import require_tables_as_read
from sslsdata.corpus.footage.overlaps import Footage
from sslsdata.corpus.ingest import ADDED, GONE, describe_changes, find_changes
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.exports.options import LOW_CONFIDENCE, Filters, SourceOptions
from sslsdata.messages import counted
from sslsdata.records import CAPTION_KINDS, Pair, Piece, Rejection, Sentence, Span, grouped
from sslsdata.runner.workers import Workers
from sslsdata.store.corrections import corrected_spans, lacks_corrections, read_corrections, resolve
from sslsdata.store.features import describe_features
from sslsdata.store.keys import sentence_ids
from sslsdata.store.pairs import Provenance, read_pairs, read_provenance, read_verdicts, require_current_pairs
from sslsdata.store.pieces import read_pieces
from sslsdata.store.texts import is_mended
from sslsdata.store.workspace import Workspace

# The mean confidences of two encodings with the same captions differ by much less than this.
_FAR_LOWER = 0.3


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
            start, end = self.piece.seconds_of(span)
            fields |= {"start": start, "end": end, "clip": None}
        is_same = all(getattr(self.pair, name) == value for name, value in fields.items())
        return self if is_same else replace(self, pair=replace(self.pair, **fields))


@dataclass
class Part:
    """One workspace's share. `pairs` are those of its cut, and `items` are wanted. `remarks` are about its sources.

    `left_out` counts the others by reason, and `low_confidences` are of those below --min-confidence.
    """

    workspace: Workspace
    name: str
    pieces: list[Piece]
    pairs: list[Pair]
    provenance: Provenance
    remarks: list[str] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    low_confidences: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, workspace: Workspace, name: str = "") -> "Part":
        return cls(workspace, name, read_pieces(workspace), read_pairs(workspace), read_provenance(workspace))

    @property
    def wanted_pieces(self) -> list[Piece]:
        return list({item.piece.piece_id: item.piece for item in self.items}.values())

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
def with_added(workspace: Workspace, options: SourceOptions, *, lock: bool = True) -> Iterator[list[Workspace]]:
    """The workspace, and after it those of --add, which are locked meanwhile."""
    others = list(dict.fromkeys(map(Workspace.at, options.add)))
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
    """The first workspace is the base, and the others join its train. Refuses pairs that are out of date."""
    parts, names = [], [each.root.name for each in workspaces]
    for at, workspace in enumerate(workspaces):
        try:
            parts.append(part := Part.of(workspace, names[at] + f" ({at + 1})" * (names.count(names[at]) > 1)))
            part.remarks = require_fresh_pairs(part)
            if not part.pairs:
                raise UsageError(f"The last cut gave no pairs. {workspace.shown('rejected.parquet')} says why.")
        except UsageError as error:
            raise UsageError(
                f"--add {workspace.shown()}: " * bool(at) + workspace.complete_commands(str(error))
            ) from None
    select(parts, options, workers)
    return parts


def require_fresh_pairs(part: Part) -> list[str]:
    """Gives remarks if the pairs could not all be checked, or lack new videos.

    Sources that are away are no reason to refuse, since the workspace may have been copied to another machine.
    """
    workspace, pieces = part.workspace, part.pieces
    remedy = f"Run {workspace.command('segment-corpus')} first, which does only what has changed."
    require_current_pairs(workspace, pieces)
    if lacks_corrections(workspace, pieces, part.pairs):
        raise UsageError(f"The corrections have changed since the pairs were cut. {remedy}")
    if not (options := workspace.recall("corpus", BuildOptions)):
        return []
    try:
        changes = find_changes(workspace, options, pieces)
    except SslsdataError as error:
        sources = (path for path in (options.root, options.captions, options.features) if path)
        if all(map(Path.exists, sources)) and not all(piece.is_absent for piece in pieces):
            raise UsageError(f"The corpus can no longer be read as it was when the pairs were cut: {error}") from None
        changes = {ADDED: [], GONE: [piece.piece_id for piece in pieces]}
    added, gone = changes.pop(ADDED), changes.pop(GONE)
    if outdated := describe_changes(changes):
        raise UsageError(f"The corpus has changed since the pairs were cut: {'; '.join(outdated)}. {remedy}")
    if gone:
        require_tables_as_read(workspace, "--splits", "--provenance")
    remarks = {"added since the cut, and so left out": added, "absent, so not checked for changes since the cut": gone}
    return [f"{counted(len(names), 'piece')} {how}" for how, names in remarks.items() if names]


def select(parts: Sequence[Part], options: Filters, workers: Workers) -> None:
    """Fills in each part's `items` and what was left out."""
    base = parts[0]
    if options.official_splits and not has_official_splits(base):
        raise UsageError("--official-splits needs a benchmark that has them: PHOENIX, How2Sign, OpenASL or BOBSL.")
    compares = options.for_trainer or options.drops_copies
    footage, excluded, remarks = compare(
        [(each.workspace, each.pieces) for each in parts], workers if compares else None
    )
    base.remarks += remarks
    for part, barred in zip(parts, excluded, strict=True):
        _place(part, options, is_added=part is not base)
        confidences = {item.pair.confidence for item in part.items if not item.is_at_label}
        if options.min_confidence and confidences == {None}:
            raise UsageError(
                "These pairs have no confidence to filter by. It takes captions and `segment-corpus --decoder align`."
            )
        keys = {piece.piece_id: footage_key(piece) for piece in part.pieces if barred.shared_frames(piece)}
        shown = ((key := keys.get(item.piece.piece_id)) and barred.shows(key, item.span) for item in part.items)
        part.leave_out(["that show footage which --exclude bars" if each else None for each in shown])
    held = _held_out(base, options, footage) if options.for_trainer else {}
    for part in parts:
        reasons = [options.objection(item.pair, item.piece, item.sentence) for item in part.items]
        low = (item for item, reason in zip(part.items, reasons, strict=True) if reason == LOW_CONFIDENCE)
        part.low_confidences = [item.pair.confidence or 0 for item in low]
        part.leave_out(reasons)
        if held:
            part.leave_out(list(_leaks(part, held, is_added=part is not base)))
        if compares and (blind := sum(not footage.has_seen(piece) for piece in part.pieces)) and len(parts) > 1:
            part.remarks.append(f"{blind:,} without frames to compare, so checked by ids, files and captions only")
    if compares:
        _merge_copies(parts, footage, keeps_all=not options.drops_copies)
    if len(parts) > 1:
        _separate_ids(parts, options)


def has_official_splits(part: Part) -> bool:
    return any(sentence.official_split for piece in part.pieces for sentence in piece.sentences)


def _split_of(piece: Piece, options: Filters, sentence: Sentence | None) -> str:
    return piece.split if options.official_splits is False else piece.split_of(sentence)


def _place(part: Part, options: Filters, *, is_added: bool) -> None:
    """Gives each pair its split and its times. At its label, even a sentence that the cut left out is a pair.

    A reviewer who moves or rejects a pair overrules its label, but not in a published corpus's dev and test.
    """
    cut, ids = grouped((each.piece_id, each) for each in part.pairs), cache(lambda: sentence_ids(part.pieces))
    applied = resolve(read_corrections(part.workspace), part.pieces)[0]
    overruled = {(each.piece_id, each.position) for each in applied if each.correction.verdict != "accepted"}
    is_official = options.for_trainer and options.official_splits is not False and has_official_splits(part)
    for piece in part.pieces:
        pairs = {each.index: each for each in cut[piece.piece_id]}
        shared, split_of = piece.for_pairs(), partial(_split_of, piece, options)
        held = [each.label for each in piece.sentences if each.label and split_of(each) != "train"]
        for position, sentence in enumerate(piece.sentences or [Sentence("", index) for index in pairs]):
            pair, split = pairs.get(sentence.index), "train" if is_added else split_of(sentence)
            fields = shared | {"split": split}
            holds = (piece.piece_id, position) not in overruled or sentence.official_split == split != "train"
            if sentence.label and options.takes_label(split) and holds:
                name = ids()[piece.piece_id][position]
                blank = Pair(name, piece.video, sentence.index, sentence.text, 0, 0, 1, None, piece.piece_id, split)
                fields |= {"confidence": 1.0, "raw_confidence": None, "corrected": False}
                item = Item(pair or blank, piece, sentence).changed(sentence.label, **fields)
            elif pair:
                item = Item(pair, piece, sentence).changed(None, **fields)
                if options.takes_label("test") and split_of(sentence) == "train":
                    item = item.changed(_clear_of(item.span, sentence.label, held))
            else:
                continue
            if is_official and not sentence.official_split and not piece.is_split_given:
                part.left_out["in no official split"] += 1
            elif is_official and is_added and split_of(sentence) != "train":
                part.left_out["of its own official dev or test"] += 1
            else:
                part.items.append(item)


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


def _merge_copies(parts: Sequence[Part], footage: Footage, *, keeps_all: bool) -> None:
    """Keeps each sentence of shared footage once: from the best copy that has it, with any copy's licence.

    Two pairs are one sentence if copies give them the same words, or else if they show mostly the same frames. An
    official dev or test pair is always kept. Pieces go by their `id`, and a sentence by its family of copies and words.
    If it `keeps_all`, it only leaves out what was rejected on a copy.
    """
    waiting, rejected, texts = [], defaultdict(list), {}
    for at, part in enumerate(parts):
        keys = {each.piece_id: key for each in part.pieces if footage.is_shared(key := footage_key(each))}
        decided = corrected_spans(part.workspace, part.pieces) if keys else {}
        doubts = _doubts(part, {name: footage.family[key] for name, key in keys.items()})
        for piece in (piece for piece in part.pieces if piece.piece_id in keys):
            own = texts[id(piece)] = list(map(wording, piece.texts))
            for position in (position for position, span in decided[piece.piece_id].items() if not span):
                rejected[footage.family[keys[piece.piece_id]]].append((piece, own[position]))
        for place, item in enumerate(part.items):
            if (piece := item.piece).piece_id in keys and footage.is_shared(keys[piece.piece_id], item.span):
                kind = CAPTION_KINDS.index(piece.caption_kind) if item.pair.text else len(CAPTION_KINDS)
                is_contradicted, is_weak = (False, False) if item.pair.confidence == 1 else doubts[piece.piece_id]
                rank = (
                    is_contradicted,
                    not (item.pair.corrected or item.is_at_label),
                    at,
                    kind,
                    is_weak,
                    bool(piece.duplicate_of),
                )
                waiting.append(((*rank, -piece.frames, piece.identity), part, place, keys[piece.piece_id]))
    # The pairs that are kept are numbered from 1, and their frames marked so.
    kept, frames, reasons = dict[int, tuple[Part, int]](), footage.coverage(), {}
    numbers, turns = defaultdict[tuple[str, str], list[int]](list), Counter[tuple[int, str]]()

    def showing(item: Item, key: str, text: str) -> int | None:
        marks = frames.within(key, item.span)
        for number in np.unique(marks).tolist():
            other = kept[number][0].items[kept[number][1]]
            # A pair that stands for another sentence of this video does not stand for this one too.
            is_another = other.piece is item.piece or text != wording(other.pair.text) in texts[id(item.piece)]
            languages = {each.pair.language.partition("-")[0] for each in (item, other) if each.pair.language}
            if is_another or len(languages) > 1:
                marks = marks[marks != number]
        return int(np.bincount(marks).argmax()) if 2 * len(marks) > item.span.length else None

    for _, part, place, key in sorted(waiting, key=itemgetter(0)):
        item = part.items[place]
        text, is_fixed = wording(item.pair.text), item.sentence.official_split == item.pair.split != "train"
        sentence, turn = (footage.family[key], text), turns[id(item.piece), text]
        turns[id(item.piece), text] += 1  # A text that a video repeats is matched by its turn.
        twin = numbers[sentence][turn] if text and turn < len(numbers[sentence]) else showing(item, key, text)
        # A typo may have been mended in one copy only.
        others = (words for piece, words in rejected[footage.family[key]] if piece is not item.piece)
        is_rejected = any(
            each == text or (each not in texts[id(item.piece)] and is_mended(each, text)) for each in others
        )
        if is_rejected and not (item.pair.corrected or is_fixed):
            reasons[part.name, place] = "rejected in review on a copy"
        elif twin and not (is_fixed or keeps_all):
            reasons[part.name, place] = "that repeat footage which the export holds (--keep-duplicates keeps them)"
            owner, at = kept[twin]
            owner.items[at] = owner.items[at].changed(licence=owner.items[at].pair.licence or item.pair.licence)
        else:
            kept[len(kept) + 1] = part, place
            numbers[sentence].append(len(kept))
            frames.mark(key, item.span, len(kept))
    for part in parts:
        part.leave_out([reasons.get((part.name, place)) for place in range(len(part.items))])


def _doubts(part: Part, families: Mapping[str, str]) -> dict[str, tuple[bool, bool]]:
    """By `piece_id`: whether the video contradicts its captions, and whether a copy has far higher confidences."""
    verdicts, best = read_verdicts(part.workspace), defaultdict[str, float](float)
    contradicted = {row.piece_id for row in verdicts if row.verdict == "contradicted" and not row.is_borne_out}
    confidences = grouped((pair.piece_id, pair.confidence or 0) for pair in part.pairs if pair.piece_id in families)
    means = {name: fmean(confidences[name] or [0]) for name in families}
    for name, mean in means.items():
        best[families[name]] = max(best[families[name]], mean)
    return {name: (name in contradicted, mean < best[families[name]] - _FAR_LOWER) for name, mean in means.items()}


def _separate_ids(parts: Sequence[Part], options: Filters) -> None:
    """Two workspaces may give one id to the same pair, or to pairs of videos that share a platform id."""
    taken: dict[str, Piece] = {}
    for at, part in enumerate(parts, 1):
        reasons: list[str | None] = [None] * len(part.items)
        for place, item in enumerate(part.items):
            if (rival := taken.setdefault(item.pair.id, item.piece)) is not item.piece:
                part.items[place] = item.changed(id=f"{item.pair.id}-{at}")
                if rival.digests == item.piece.digests or not options.takes_label("test"):  # Tokens go by the id.
                    reasons[place] = "that the export holds already"
        part.leave_out(reasons)


def wording(text: str) -> str:
    """PHOENIX's texts have no capitals and no punctuation, and captions do."""
    return " ".join(words_of(text))


def require_same_features(parts: Sequence[Part]) -> None:
    spec = parts[0].workspace.record.features
    for part in parts[1:]:
        if spec and (own := part.workspace.record.features) != spec:
            names = [name for name, value in asdict(spec).items() if own and asdict(own)[name] != value]
            theirs = f"{describe_features(own)}, which differ in {' and '.join(names)}" if own else "none"
            raise UsageError(
                f"Features of two kinds cannot be mixed. {parts[0].name} has {describe_features(spec)}, and "
                f"{part.name} has {theirs}. Run {part.workspace.command('extract-features')} with the same options."
            )
