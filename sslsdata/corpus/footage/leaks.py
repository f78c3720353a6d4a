"""The check that stands before each export, training run and evaluation: no excluded footage, and none on both sides.

Dev and test are never changed for train's sake. What shows their footage is left out of train.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, compress, groupby
from pathlib import Path

from sslsdata.corpus.captions.text import words_of
from sslsdata.corpus.footage.fingerprints import Fingerprints, footage_key
from sslsdata.corpus.footage.lists import (
    Exclusion,
    as_recording,
    corpus_options,
    excluded_footage,
    has_lost_whole_view,
    ids_of,
    ids_sought,
    read_exclusions,
    require_tables_as_read,
    stored_exclusions,
)
from sslsdata.corpus.footage.overlaps import Footage
from sslsdata.errors import Cause, UsageError
from sslsdata.messages import counted
from sslsdata.records import Clip, File, Piece, Sentence, Span
from sslsdata.runner.workers import Workers
from sslsdata.store.pairs import has_pairs, read_pairs
from sslsdata.store.pieces import read_pieces, read_recordings
from sslsdata.store.rejected import read_left_out
from sslsdata.store.sources import current_digest
from sslsdata.store.workspace import Workspace

# A greeting or a forecast's formula is shorter than this.
_RUN_LETTERS, _RUN_SENTENCES = 150, 4
# Models learn from whole pieces. One is kept if it shares less than this, and only what several videos show: titles.
_PIECE_SHARE, _PIECE_FRAMES = 0.05, 1500


class SetAside:
    """Footage and captions that other pieces must not repeat, such as those of test."""

    def __init__(self, footage: Footage) -> None:
        self._footage, self.frames = footage, footage.coverage()
        self._runs, self._ids, self._blind_ids = set[int](), set[str](), set[str]()

    def add(self, piece: Piece, is_in: Sequence[bool] = (True,)) -> None:
        """Sets aside the whole piece, or only some of its sentences if `is_in` has a False for the others."""
        if not any(is_in):
            return
        key, whole = footage_key(piece), Span(0, piece.frames)
        if not all(is_in):
            for sentence in compress(piece.sentences, is_in):
                self.frames.mark(key, sentence.label or sentence.cue or whole)
        elif self._footage.is_shared(key):
            self.frames.mark(key, whole)
        self._runs.update(run for run, _ in _runs(piece.sentences))
        self._ids.update(ids_of(as_recording(piece)))
        self._blind_ids.update(() if self._footage.has_seen(piece) else ids_of(as_recording(piece)))

    def shared_frames(self, piece: Piece) -> int:
        return len(self.frames.within(footage_key(piece), Span(0, piece.frames)))

    def shows(self, key: str, span: Span) -> bool:
        return self.frames.reaches(key, span)

    def has_id_of(self, piece: Piece) -> bool:
        """An id counts only where one of the two videos has no frames to compare."""
        ids = self._blind_ids if self._footage.has_seen(piece) else self._ids
        return bool(ids) and not ids.isdisjoint(ids_sought(as_recording(piece)))

    def repeated_captions(self, piece: Piece) -> set[int]:
        """The `index` of each sentence that lies in a long run of the same captions."""
        runs = _runs(piece.sentences) if self._runs else ()
        places = sorted({place for run, own in runs if run in self._runs for place in own})
        groups = ([place for _, place in group] for _, group in groupby(enumerate(places), lambda at: at[1] - at[0]))
        return {piece.sentences[place].index for group in groups if len(group) >= _RUN_SENTENCES for place in group}

    def is_repeated_by(self, piece: Piece) -> bool:
        """For a model, which takes a piece whole or not at all. A published corpus may repeat its texts."""
        is_official = any(sentence.official_split for sentence in piece.sentences)
        repeated = 0 if is_official else len(self.repeated_captions(piece))
        key, shared = footage_key(piece), self.shared_frames(piece)
        if shared > min(_PIECE_SHARE * piece.frames, _PIECE_FRAMES) or repeated > _PIECE_SHARE * len(piece.sentences):
            return True
        return shared > 0 and any(self.shows(key, span) for span in self._footage.excerpts(key))


def _runs(sentences: Sequence[Sentence]) -> Iterator[tuple[int, range]]:
    """From each sentence's start, a hash of the next letters and the places of the sentences that they lie in."""
    letters = ["".join(words_of(sentence.text)) for sentence in sentences]
    text, starts, last = "".join(letters), list(accumulate(map(len, letters), initial=0)), 0
    for place, start in enumerate(starts):
        if start + _RUN_LETTERS > len(text):
            return
        while starts[last] < start + _RUN_LETTERS:
            last += 1
        yield hash(text[start : start + _RUN_LETTERS]), range(place, last)


def compare(
    corpora: Sequence[tuple[Workspace, Sequence[Piece]]], workers: Workers | None
) -> tuple[Footage, list[SetAside], list[str]]:
    """The footage that the workspaces' pieces share, what is excluded from each, and a remark on unmatched lines.

    With `workers`, missing fingerprints are taken, and kept in the first workspace. Raises UsageError if a list of
    exclusions cannot be read.
    """
    first, keys, copies, known, exclusions = corpora[0][0], list[str](), list[tuple[Piece, Piece]](), {}, []
    for workspace, pieces in corpora:
        own = read_exclusions(workspace, corpus_options(workspace), strict=True)
        known[workspace], by_name = read_recordings(workspace), {piece.video: piece for piece in pieces}
        own_keys = [each.footage for each in known[workspace]] + [key for each in own for key in each.footage]
        Fingerprints(first).borrow(workspace, chain(own_keys, map(footage_key, pieces)))
        keys += own_keys
        exclusions += [(workspace, each) for each in own]
        copies += [(piece, by_name[piece.duplicate_of]) for piece in pieces if piece.duplicate_of in by_name]
    # Workspaces have their own crops, and so may videos that were named one by one.
    crops = {corpus_options(first).crop, *(each["crop"] for each in first.record.earlier)}
    whole_views = len(corpora) > 1 or len(crops) > 1 or any(each.footage for _, each in exclusions)
    every = [piece for _, pieces in corpora for piece in pieces]
    whole_views = whole_views or has_lost_whole_view(known[first], every)
    parts = [part for workspace, pieces in corpora for part in _clips_in_place_of(workspace, pieces)] if workers else []
    footage = Footage(first, every, keys, copies=copies, parts=parts, whole_views=whole_views, workers=workers)
    excluded, unmatched = [SetAside(footage) for _ in corpora], 0
    for workspace, pieces in corpora if exclusions else ():
        known[workspace] += map(as_recording, pieces)
    for owner, exclusion in exclusions:
        others = [each for workspace in known if workspace != owner for each in known[workspace]]
        found = excluded_footage(exclusion, known[owner], footage, corpus_options(owner).root, others)
        unmatched += len(found.unmatched)
        _require_looked_for(owner, exclusion, found.unmatched)
        for (workspace, pieces), barred in zip(corpora, excluded, strict=True):
            # People exclude a benchmark, or an earlier batch, from the very videos that they then add to it.
            sentences = (one for piece in pieces for one in piece.sentences if workspace == first)
            is_benchmark = any(one.official_split or one.label for one in sentences)
            if owner == workspace or not (is_benchmark or exclusion.path == str(workspace.root)):
                for key in sorted(found.reasons, key=lambda key: key not in found.sources):
                    barred.frames.mark(key, footage.span_of(key), spreads=key in found.sources)
    remark = f"No video was found for {counted(unmatched, 'line')} of --exclude, which `segment-corpus` lists"
    return footage, excluded, [remark] * bool(unmatched)


def _require_looked_for(workspace: Workspace, exclusion: Exclusion, unmatched: Sequence[str]) -> None:
    """A new line may name a video that gave no piece, whose copies only a new reading can find."""
    last = stored_exclusions(workspace).get(Path(exclusion.path))
    is_new = last and set(unmatched) - {line[0] for line in last.lines}
    if is_new and any(row.failed or row.code == Cause.NO_CAPTIONS for row in read_left_out(workspace)):
        raise UsageError(f"--exclude {exclusion.path} has new lines. Run {workspace.command('segment-corpus')} first.")


def _clips_in_place_of(workspace: Workspace, pieces: Sequence[Piece]) -> Iterator[tuple[Piece, Span, Piece]]:
    """Yield each clip of the videos that went away before they had a fingerprint, after its piece and its span."""
    away = {piece.piece_id: piece for piece in Fingerprints(workspace).unseen(pieces) if piece.is_absent}
    for pair in read_pairs(workspace) if away and has_pairs(workspace) else ():
        if (piece := away.get(pair.piece_id)) and pair.clip and (path := workspace.root / pair.clip).is_file():
            span = pair.span_in(piece)
            clip = Clip(pair.id, Span(0, span.length), File(path, current_digest(workspace, path)))
            yield piece, span, Piece(pair.id, pair.id, piece.split, (clip,), ())


def leaking(workspace: Workspace, pieces: Sequence[Piece], *, of: Sequence[Piece]) -> set[str]:
    """The `piece_id` of each of the `pieces` that repeats footage or a long run of captions `of` the others."""
    theirs = SetAside(compare([(workspace, read_pieces(workspace))], Workers())[0])
    for piece in of:
        theirs.add(piece)
    return {piece.piece_id for piece in pieces if theirs.is_repeated_by(piece)}


def pieces_to_train_on(workspace: Workspace) -> tuple[list[Piece], list[str]]:
    """The workspace's pieces, without those that are excluded or repeat a later split, and lines that say so."""
    require_tables_as_read(workspace, "--splits")
    pieces = read_pieces(workspace)
    footage, (excluded,), remarks = compare([(workspace, pieces)], Workers())
    left_out, held = {"footage that is excluded": list(filter(excluded.is_repeated_by, pieces))}, SetAside(footage)
    for later, split in (("test", "dev"), ("dev", "train")):
        for piece in (piece for piece in pieces if piece.split == later):
            held.add(piece)
        topic = f"copies in {split} of the footage or captions of {'test' if split == 'dev' else 'dev or test'}"
        left_out[topic] = [piece for piece in pieces if piece.split == split and held.is_repeated_by(piece)]
    names = {piece.piece_id for own in left_out.values() for piece in own}
    some = {topic: own for topic, own in left_out.items() if own}
    lines = [f"Left out: {counted(len(own), 'piece')} with {why}, such as {own[0].video}." for why, own in some.items()]
    return [piece for piece in pieces if piece.piece_id not in names], lines + [f"{each}." for each in remarks]
