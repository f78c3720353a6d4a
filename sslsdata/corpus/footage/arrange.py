"""Gives a corpus that was just read its identities, exclusions, splits and marks of copies."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslsdata.corpus.captions.text import note, taking_notes
from sslsdata.corpus.contents import Corpus
from sslsdata.corpus.footage.copies import best_copies, components, sharing
from sslsdata.corpus.footage.fingerprints import Fingerprints, footage_key
from sslsdata.corpus.footage.identity import as_recording, identify, with_released_texts
from sslsdata.corpus.footage.lists import (
    Exclusion,
    Grouping,
    Videos,
    aliases_of,
    marks_sought,
    read_exclusions,
    read_groupings,
    with_provenance,
)
from sslsdata.corpus.footage.overlaps import Overlap
from sslsdata.corpus.footage.splits import FEWEST_GROUPS, Member, assign_splits, has_enough_channels
from sslsdata.corpus.options import CORPORA, BuildOptions
from sslsdata.errors import Cause
from sslsdata.messages import counted
from sslsdata.records import Piece
from sslsdata.runner.workers import Workers
from sslsdata.store.corrections import corrected_spans
from sslsdata.store.pieces import Recording, read_recordings
from sslsdata.store.rejected import reject_piece
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True)
class Arranged:
    """`recordings` are to be stored once the pieces in `unseen` have fingerprints and all is arranged again.

    `names` are all that the videos which are present have had.
    """

    corpus: Corpus
    recordings: list[Recording]
    unseen: list[Piece]
    names: set[str]


def known_recordings(workspace: Workspace | None, held: Sequence[Piece]) -> list[Recording]:
    """A workspace without the table takes its ids and splits from the pieces that it holds."""
    stored = read_recordings(workspace) if workspace else []
    return [as_recording(piece) for piece in held] if stored is None else stored


def arrange(
    workspace: Workspace | None,
    corpus: Corpus,
    options: BuildOptions,
    known: Sequence[Recording],
    workers: Workers | None = None,
) -> Arranged:
    """It uses the fingerprints that the workspace has. A published corpus or a release has its own ids and splits."""
    kind = CORPORA[options.corpus]
    pieces = [with_released_texts(piece) if piece.released else piece for piece in corpus.pieces]
    if kind.licence:
        pieces = [replace(piece, origin=replace(piece.origin, licence=kind.licence)) for piece in pieces]
    is_open = not kind.has_tables and not any(piece.recording for piece in pieces)
    with taking_notes() as notes:
        if options.provenance and pieces:
            videos = _videos(pieces, identify(pieces, known) if is_open else [], options.root)
            pieces = with_provenance(pieces, options.provenance, videos, options)
        present = identify(pieces, known) if is_open else []
        if is_open:
            pieces = [
                replace(piece, piece_id=each.piece_id, recording=each.id, origin=each.origin)
                for piece, each in zip(pieces, present, strict=True)
            ]
        elif not kind.has_tables:
            present = [as_recording(piece) for piece in pieces]
        ids = {each.id for each in present}
        absent = [each for each in known if each.id not in ids]
        table = options.splits_table if pieces else None
        groupings = read_groupings(table, _videos(pieces, present, options.root), options) if table else {}
        exclusions = read_exclusions(workspace, options, workers)
        unseen, overlaps = [], []
        if workspace and (is_open or exclusions):
            store, keys = Fingerprints(workspace), [footage_key(piece) for piece in pieces]
            unseen = [piece for piece, key in zip(pieces, keys, strict=True) if piece.has_video and not store.has(key)]
            keys += [each.footage for each in absent] + [key for each in exclusions for key in each.footage]
            overlaps = store.overlaps(keys)
        excluded = _excluded(pieces, present, absent, exclusions, overlaps, options.root) if exclusions else {}
        rejected = [
            row
            for piece in pieces
            if piece.video in excluded
            for row in reject_piece(piece, excluded[piece.video], Cause.EXCLUDED, failed=False)
        ]
        pieces = [piece for piece in pieces if piece.video not in excluded]
        if is_open:
            present, pieces = _placed(workspace, pieces, present, absent, groupings, overlaps)
        elif groupings:
            pieces = _regrouped(pieces, groupings)
    lines = (*corpus.notes, *notes.lines(), *_describe_copies(pieces))
    names = {name for each in present for name in each.names}
    return Arranged(Corpus(tuple(pieces), (*corpus.rejected, *rejected), lines), [*present, *absent], unseen, names)


def _videos(pieces: Sequence[Piece], present: Sequence[Recording], root: Path) -> Videos:
    """By name. `present` has the recording of each piece, or none for a published corpus."""
    known: Sequence[Piece | Recording] = present or pieces
    return Videos(((piece.video, aliases_of(each)) for piece, each in zip(pieces, known, strict=True)), root)


def _excluded(
    pieces: Sequence[Piece],
    present: Sequence[Recording],
    absent: Sequence[Recording],
    exclusions: Sequence[Exclusion],
    overlaps: Sequence[Overlap[str]],
    root: Path,
) -> dict[str, str]:
    """By video, the reason."""
    reasons: dict[str, str] = {}
    keys, videos = [footage_key(piece) for piece in pieces], _videos(pieces, present, root)
    gone = Videos(((each.footage, aliases_of(each)) for each in absent), root)
    links = [(each.first, each.second) for each in overlaps if each.is_copy]
    for exclusion in exclusions:
        named = {video for cell in exclusion.names for video in videos.all_named(cell)}
        named |= {piece.video for piece in pieces if not exclusion.marks.isdisjoint(marks_sought(piece))}
        barred = {key for piece, key in zip(pieces, keys, strict=True) if piece.video in named} | exclusion.footage
        barred |= {key for cell in exclusion.names for key in gone.all_named(cell)}
        barred = {key for family in components({*keys, *barred}, links) if barred & {*family} for key in family}
        copies = {piece.video for piece, key in zip(pieces, keys, strict=True) if key in barred}
        reasons = dict.fromkeys(copies, f"a copy of a video that --exclude {exclusion.source} has") | reasons
        reasons |= dict.fromkeys(named, f"excluded by --exclude {exclusion.source}")
        if not copies:
            note("None of the videos is excluded by", exclusion.source)
    return reasons


def _placed(
    workspace: Workspace | None,
    pieces: Sequence[Piece],
    present: Sequence[Recording],
    absent: Sequence[Recording],
    groupings: Mapping[str, Grouping],
    overlaps: Sequence[Overlap[str]],
) -> tuple[list[Recording], list[Piece]]:
    """Recordings that have gone take part, so that a copy of one that was trained on cannot enter test."""
    wanted = {piece.identity: groupings.get(piece.video, Grouping()) for piece in pieces}
    recordings = [each for each in (*present, *absent) if each.split or each.id in wanted]
    channel_ids = {each.origin.channel: each.origin.channel_id for each in recordings if each.origin.channel_id}
    members = []
    for each in recordings:
        grouping, name = wanted.get(each.id, Grouping()), each.origin.channel
        channel = each.origin.channel_id or (name and channel_ids.get(name, name))
        members.append(
            Member(each.id, each.split, grouping.split, grouping.group, grouping.group != each.group, channel)
        )
    first_with = {each.footage: each.id for each in reversed(recordings)}
    copies = [
        *sharing((each.id, each.digest) for each in recordings),
        *sharing((each.id, each.origin.source_id) for each in recordings),
        *(
            (first_with[each.first], first_with[each.second])
            for each in overlaps
            if each.is_copy and each.first in first_with and each.second in first_with
        ),
    ]
    splits = assign_splits(members, copies)
    _note_torn_channels(members, copies, splits)
    pieces = [replace(piece, split=splits[piece.identity]) for piece in pieces]
    reviewed = [name for name, own in corrected_spans(workspace, pieces).items() if own] if workspace and copies else []
    best = best_copies(workspace, pieces, overlaps, set(reviewed)) if copies else {}
    placed = [
        replace(each, split=splits[each.id], group=wanted[each.id].group) if each.id in wanted else each
        for each in present
    ]
    return placed, [replace(piece, duplicate_of=best.get(piece.piece_id)) for piece in pieces]


def _regrouped(pieces: Sequence[Piece], groupings: Mapping[str, Grouping]) -> list[Piece]:
    members = {
        piece.video: Member(piece.video, piece.split, grouping.split, grouping.group, regrouped=True)
        for piece in pieces
        for grouping in [groupings.get(piece.video, Grouping())]
    }
    splits = assign_splits(list(members.values()), [])
    return [replace(piece, split=splits[piece.video]) for piece in pieces]


def _note_torn_channels(
    members: Sequence[Member], copies: Sequence[tuple[str, str]], splits: Mapping[str, str]
) -> None:
    places = {(each.channel, splits[each.id]) for each in members if each.channel and not (each.group or each.given)}
    if torn := sum(count > 1 for count in Counter(channel for channel, _ in places).values()):
        is_too_few = not has_enough_channels(members, copies)
        why = f"they make fewer than {FEWEST_GROUPS} groups" if is_too_few else "earlier splits and copies come first"
        note(f"{counted(torn, 'channel')} in more than one split", f"{why}. --splits TABLE gives your own groups")


def _describe_copies(pieces: Sequence[Piece]) -> list[str]:
    splits = {piece.video: piece.split for piece in pieces}
    if not (copies := [piece for piece in pieces if piece.duplicate_of]):
        return []
    lines = [
        f"Copies of other videos: {len(copies):,}, such as {copies[0].video} of {copies[0].duplicate_of}. "
        "Exports for trainers leave them out."
    ]
    if astray := [piece for piece in copies if splits.get(piece.duplicate_of or "", piece.split) != piece.split]:
        lines.append(
            f"  In another split than the best copy, since both were placed before: {len(astray):,}, such as "
            f"{astray[0].video}. No export for trainers holds them. --splits TABLE moves them."
        )
    return lines
