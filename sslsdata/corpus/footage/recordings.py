"""Gives a corpus that was just read its identities, provenance, exclusions, splits and marks of copies.

A recording is a video's frames. It keeps its id and its split under any name or encoding, and other frames are another
recording, whatever their file is called.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, filterfalse

import msgspec
import numpy as np

from sslsdata.corpus.captions.tables import note_unmatched
from sslsdata.corpus.captions.text import note, standard_tag, taking_notes
from sslsdata.corpus.contents import Corpus
from sslsdata.corpus.footage.fingerprints import footage_key
from sslsdata.corpus.footage.lists import (
    Exclusion,
    Grouping,
    Videos,
    as_recording,
    excluded_footage,
    has_lost_whole_view,
    read_groupings,
    with_provenance,
)
from sslsdata.corpus.footage.overlaps import SAME_LENGTH_FRAMES, Footage, components, sharing, shows_same, uncropped
from sslsdata.corpus.footage.splits import FEWEST_GROUPS, Member, assign_splits, has_enough_channels
from sslsdata.corpus.options import CORPORA, BuildOptions
from sslsdata.errors import BadFileError, Cause
from sslsdata.messages import counted
from sslsdata.records import CAPTION_KINDS, DIGEST_ID_LENGTH, Piece, Span, grouped, sign_language_code
from sslsdata.store.cache import Cache
from sslsdata.store.corrections import with_edits
from sslsdata.store.files import read_json, write_text
from sslsdata.store.keys import key_of
from sslsdata.store.pieces import Recording, read_recordings
from sslsdata.store.rejected import reject_piece
from sslsdata.store.workspace import Workspace
from sslsdata.video.timeline import load_timeline

TIMES_FILE = "times.json"


@dataclass(frozen=True)
class Arranged:
    """The `present` and `absent` recordings are all that the workspace has ever held.

    It is final only if no piece is `unseen`, which means that its fingerprint is needed and missing.
    """

    corpus: Corpus
    present: list[Recording]
    absent: list[Recording]
    exclusions: list[Exclusion]
    unseen: list[Piece]


def arrange(
    workspace: Workspace | None,
    corpus: Corpus,
    options: BuildOptions,
    held: Sequence[Piece],
    exclusions: Sequence[Exclusion],
    *,
    bind: bool,
) -> Arranged:
    """Uses the fingerprints that the workspace has, and decodes nothing.

    A published corpus or a release has its own ids and splits. `held` are the pieces of the last run, and `bind` is for
    `waiting_times`.
    """
    # A workspace of the first release has its ids and splits in its pieces.
    known = (workspace and read_recordings(workspace)) or list(map(as_recording, held))
    kind, pieces = CORPORA[options.corpus], list(corpus.pieces)
    is_open = not kind.has_tables and not any(piece.released for piece in pieces)
    foreign, footage = [key for each in exclusions for key in each.footage], Footage(workspace, ())
    whole_views = bool(foreign) or has_lost_whole_view(known, pieces)
    if is_open or exclusions:
        footage = Footage(workspace, pieces, [*(each.footage for each in known), *foreign], whole_views=whole_views)
    with taking_notes() as notes:
        present = [as_recording(piece) for piece in pieces]
        before = _recognise(present, known, footage)
        # A published corpus is decoded for this only where a file has changed.
        changed = [pieces[at] for at, old in before.items() if old.digest != present[at].digest]
        needed = [*pieces, *(uncropped(pieces) if whole_views else ())] if is_open or exclusions else changed
        unseen = footage.store.unseen(filterfalse(footage.has_seen, needed)) if footage.store else []
        present = [_continued(each, before.get(at), footage) for at, each in enumerate(present)]
        videos = Videos(zip((piece.video for piece in pieces), present, strict=True), options.root, known)
        if options.provenance and pieces:
            pieces = with_provenance(pieces, options.provenance, videos, options)
        if is_open:
            present = _with_ids(pieces, present, before, known)
            both = zip(pieces, present, strict=True)
            pieces = [replace(piece, piece_id=each.piece_id, recording=each.id) for piece, each in both]
        ids = {each.id for each in present}
        absent = [each for each in known if each.id not in ids]
        pieces = _with_encodings(pieces, recordings := [*present, *absent], footage)
        videos = Videos(zip((piece.video for piece in pieces), present, strict=True), options.root, known)
        table = options.splits_table if pieces else None
        groupings = read_groupings(table, videos, options) if table else {}
        barred, applied = dict[str, str](), []
        for exclusion in exclusions:
            own, _, unmatched = excluded_footage(exclusion, recordings, footage, options.root, ())
            note_unmatched(unmatched, exclusion.path)
            applied.append(replace(exclusion, found=frozenset(one.digest for one in recordings if one.footage in own)))
            barred |= own
        reasons = {piece.video: barred[key] for piece in pieces if (key := footage_key(piece)) in barred}
        # That an excluded video has no captions is no failure.
        rejected = [row for row in corpus.rejected if row.text is not None or row.video not in reasons]
        for piece in (piece for piece in pieces if piece.video in reasons):
            rejected += reject_piece(piece, reasons[piece.video], Cause.EXCLUDED, failed=False)
        pieces = [piece for piece in pieces if piece.video not in reasons]
        if is_open:
            waiting = waiting_times(workspace, pieces, groupings, bind=bind) if workspace else set()
            # A recording that has taken another's name does not take its row of the table.
            for name, each in ((each.names[-1], each) for each in present if each.split and each.names[-1] in waiting):
                if groupings[name].split not in (None, each.split):
                    note("Not moved by --splits, whose row was for other frames (--same-times if it holds)", name)
                groupings[name] = Grouping(group=each.group)
            present, pieces = _placed(pieces, present, absent, groupings, footage)
            pieces = _with_best_copies(workspace, pieces, footage)
        else:
            pieces = _regrouped(pieces, groupings)
            splits = {piece.piece_id: piece.split for piece in pieces}
            present = [replace(each, split=splits.get(each.piece_id)) for each in present]
        pieces = with_waiting_labels(workspace, pieces, bind=bind) if workspace and options.labelled else pieces
        pieces = with_edits(workspace, pieces) if workspace else pieces
    lines = (*corpus.notes, *notes.lines())
    if copies := [piece for piece in pieces if piece.duplicate_of]:
        example = f"{len(copies):,}, such as {copies[0].video} of {copies[0].duplicate_of}"
        lines += (f"Copies of other videos: {example}. Exports for trainers hold each of their sentences once.",)
    return Arranged(Corpus(tuple(pieces), tuple(rejected), lines), present, absent, applied, unseen)


def with_defaults(piece: Piece, options: BuildOptions) -> Piece:
    """With the licence, languages and official split that follow from the corpus and the options."""
    kind, origin = CORPORA[options.corpus], piece.origin
    tags = [tag for tag in (origin.language, *options.languages) if tag]
    # Platforms let captions be tagged with the language that is signed.
    signed = [sign_language_code(tag) for tag in (options.sign_language, origin.sign_language, *tags[:1]) if tag]
    written = [standard_tag(tag).removesuffix("-orig") for tag in tags if not sign_language_code(tag)]
    origin = replace(
        origin,
        licence=kind.licence or origin.licence,
        sign_language=next(filter(None, signed), kind.sign_language),
        language=next(filter(None, written), kind.language),
    )
    is_official = kind.splits_by_video and options.splits != "hash" and piece.sentences
    return replace(piece, origin=origin, split=piece.split_of(piece.sentences[0]) if is_official else piece.split)


def _recognise(fresh: Sequence[Recording], known: Sequence[Recording], footage: Footage) -> dict[int, Recording]:
    """By position, the known recording that each of the `fresh` ones is."""
    found: dict[int, Recording] = {}
    same_frames = {key: keys[0] for keys in components(footage.keys, footage.same) for key in keys}
    # How a file is known again, the surest way first. Identical files differ only in their names and captions.
    likenesses: list[Callable[[Recording], Hashable]] = [
        lambda each: (each.digest, each.names[-1], each.captions),
        lambda each: (each.digest, each.names[-1].rpartition("/")[2], each.captions),
        lambda each: (each.digest, each.captions),
        lambda each: (each.digest, each.names[-1]),
        lambda each: each.digest,
        # A name or an id only says whose frames to compare.
        lambda each: (each.names[-1], each.captions),
        lambda each: each.names[-1],
        lambda each: each.origin.source_id and (each.origin.source_id, each.origin.section_start),
        lambda each: same_frames.get(each.footage),
    ]
    for likeness in likenesses:
        claimed = {each.id for each in found.values()}
        unclaimed = grouped((key, old) for old in known if old.id not in claimed and (key := likeness(old)))
        for at, each in enumerate(fresh):
            rivals = [] if at in found else unclaimed.get(likeness(each), [])
            if same := next((old for old in rivals if _has_same_frames(each, old, footage) is not False), None):
                found[at] = same
                rivals.remove(same)
    return found


def _has_same_frames(each: Recording, old: Recording, footage: Footage) -> bool | None:
    """None if it may, but one of them has no fingerprint to tell by."""
    if each.digest == old.digest or each.digest in old.encodings:
        return True
    if abs(each.frames - old.frames) > SAME_LENGTH_FRAMES:
        return False
    if not (store := footage.store) or not (store.has(each.footage) and store.has_coarse(old.footage)):
        return None
    read = store.read if store.has(old.footage) else store.read_coarse
    return shows_same(read(each.footage), read(old.footage))


def _continued(each: Recording, old: Recording | None, footage: Footage) -> Recording:
    """With the names and ids that it has had, its split, and its earlier files if they are known to be the same."""
    if not old:
        return replace(each, split=None)
    files = (*old.encodings, old.digest) if _has_same_frames(each, old, footage) else ()
    ids = (*old.ids, old.origin.source_id, old.origin.url, old.digest[:DIGEST_ID_LENGTH], *each.ids)
    return replace(
        each,
        names=(*(name for name in old.names if name != each.names[0]), *each.names),
        ids=tuple(dict.fromkeys(filter(None, ids))),
        encodings=tuple(digest for digest in dict.fromkeys(files) if digest != each.digest),
        split=old.split,
        group=old.group,
    )


def _with_ids(
    pieces: Sequence[Piece], present: Sequence[Recording], before: Mapping[int, Recording], known: Sequence[Recording]
) -> list[Recording]:
    """A new recording is named after its platform id or its content, once and for all."""
    named, taken_ids, taken_piece_ids = list(present), {each.id for each in known}, set[str]()
    # Those that were there first keep their piece's id, and the order of the others owes nothing to their names.
    for at in sorted(range(len(named)), key=lambda at: (at not in before, named[at].digest, named[at].captions)):
        piece, old = pieces[at], before.get(at)
        named[at] = replace(
            named[at],
            id=old.id if old else unused(piece.public_id, taken_ids),
            piece_id=unused((old or piece).piece_id, taken_piece_ids),
            origin=piece.origin,
        )
    return named


def unused(name: str, taken: set[str]) -> str:
    """Takes the name, or `NAME~2` and so on."""
    free = next(each for each in (f"{name}~{n}" if n > 1 else name for n in count(1)) if each not in taken)
    taken.add(free)
    return free


def _with_encodings(pieces: Sequence[Piece], recordings: Sequence[Recording], footage: Footage) -> list[Piece]:
    """The `recordings` begin with those of the pieces."""
    by_footage = {each.footage: each.digest for each in recordings}
    links = [(each.digest, earlier) for each in recordings for earlier in each.encodings]
    links += [(by_footage.get(one, one), by_footage.get(other, other)) for one, other in footage.same]
    files = dict.fromkeys(digest for each in recordings for digest in (each.digest, *each.encodings))
    others = {own: tuple(sorted({*group} - {own})) for group in components(files, links) for own in group}
    return [replace(one, encodings=others[each.digest]) for one, each in zip(pieces, recordings, strict=False)]


def waiting_times(workspace: Workspace, pieces: Sequence[Piece], rows: Mapping[str, object], *, bind: bool) -> set[str]:
    """The videos whose labels, spottings or split wait, since they are unchanged while the video shows other frames.

    `rows` has each video's, in any form that `key_of` takes. With `bind`, those that are new are tied to its frames.
    """
    held = read_json(path := workspace.root / TIMES_FILE, dict[str, list[str]]) or {}
    bound, waiting = dict(held), set()
    present = {digest for piece in pieces for digest in (*piece.digests, *piece.encodings)}
    for piece in (piece for piece in pieces if piece.recording and piece.has_video and rows.get(piece.video)):
        by_name, by_text = (
            key_of("times", each, rows[piece.video]) for each in (piece.video, piece.texts or piece.video)
        )
        # Under a new name, the rows are those of a video that has gone. One that is there may be another camera's.
        own, earlier = {*piece.digests, *piece.encodings}, bound.get(by_text, [])
        inherited = [each for each in earlier if each in own or each not in present]
        seen = bound.setdefault(by_name, inherited or [*piece.digests])
        bound[by_text] = sorted({*earlier, *seen})
        waiting |= {piece.video} if own.isdisjoint(seen) else set()
    if bind and bound != held:
        write_text(path, msgspec.json.encode(bound).decode())
    return waiting


def with_waiting_labels(workspace: Workspace, pieces: list[Piece], *, bind: bool) -> list[Piece]:
    """Takes labels for cues where they were made on other frames."""
    labels = {piece.video: [each.label for each in piece.sentences] for piece in pieces if piece.is_labelled}
    waiting = waiting_times(workspace, pieces, labels, bind=bind)
    for video in sorted(waiting):
        note("Labels taken for cues, since the video now shows other frames (--same-times if they hold)", video)
    return [
        replace(piece, sentences=tuple(replace(each, cue=each.label, label=None) for each in piece.sentences))
        if piece.video in waiting
        else piece
        for piece in pieces
    ]


def _placed(
    pieces: Sequence[Piece],
    present: Sequence[Recording],
    absent: Sequence[Recording],
    groupings: Mapping[str, Grouping],
    footage: Footage,
) -> tuple[list[Recording], list[Piece]]:
    """Recordings that have gone take part, so that a copy of one that was trained on cannot enter test."""
    wanted = {piece.identity: groupings.get(piece.video, Grouping()) for piece in pieces}
    recordings = [each for each in (*present, *absent) if each.split or each.id in wanted]
    channel_ids = {each.origin.channel: each.origin.channel_id for each in recordings if each.origin.channel_id}
    members = []
    for each in recordings:
        own, name = wanted.get(each.id, Grouping()), each.origin.channel
        channel = each.origin.channel_id or (name and channel_ids.get(name, name))
        members.append(Member(each.id, each.split, own.split, own.group, own.group != each.group, channel))
    together = [
        *sharing((each.id, each.digest) for each in recordings),
        *sharing((each.id, each.origin.source_id) for each in recordings),
        *sharing((each.id, footage.family.get(each.footage)) for each in recordings),
    ]
    splits = assign_splits(members, together)
    places = {(each.channel, splits[each.id]) for each in members if each.channel and not (each.group or each.given)}
    if torn := sum(count > 1 for count in Counter(channel for channel, _ in places).values()):
        is_too_few = not has_enough_channels(members, together)
        why = f"they make fewer than {FEWEST_GROUPS} groups" if is_too_few else "earlier splits and copies come first"
        note(f"{counted(torn, 'channel')} in more than one split", f"{why}. --splits TABLE gives your own groups")
    placed = [
        replace(each, split=splits[each.id], group=wanted[each.id].group) if each.id in wanted else each
        for each in present
    ]
    return placed, [replace(piece, split=splits[piece.identity]) for piece in pieces]


def _regrouped(pieces: Sequence[Piece], groupings: Mapping[str, Grouping]) -> list[Piece]:
    """For a corpus that has splits of its own, which hold for the videos that the table does not list."""
    listed = {piece.video: piece.split for piece in pieces if any(groupings.get(piece.video, ()))}
    splits = assign_splits([Member(name, split, *groupings[name], True) for name, split in listed.items()], [])
    return [
        replace(each, split=splits[each.video], is_split_given=True) if each.video in splits else each
        for each in pieces
    ]


def _with_best_copies(workspace: Workspace | None, pieces: Sequence[Piece], footage: Footage) -> list[Piece]:
    """Sets `duplicate_of` where better videos show at least half of one. So an excerpt never replaces the whole."""
    families = grouped((footage.family[footage_key(piece)], piece) for piece in pieces)
    best = {}
    for family in (family for family in families.values() if len(family) > 1):
        longest = max(piece.frames for piece in family) - SAME_LENGTH_FRAMES
        ranked, shown = sorted(family, key=partial(_rank, workspace, longest)), footage.coverage()
        for number, piece in enumerate(ranked, 1):
            key, whole = footage_key(piece), Span(0, piece.frames)
            if 2 * len(better := shown.within(key, whole)) >= piece.frames:
                best[piece.piece_id] = ranked[np.bincount(better).argmax() - 1].video
            else:
                shown.mark(key, whole, number)
    return [replace(piece, duplicate_of=best.get(piece.piece_id)) for piece in pieces]


def _rank(workspace: Workspace | None, longest: int, piece: Piece) -> tuple[object, ...]:
    """The best captions first, then the longest, and then the most pixels and bytes."""
    sizes = [0, 0]
    if video := piece.clips[0].video:
        with suppress(BadFileError, OSError):  # They are kept, since finding them reads the whole file.
            sizes = Cache(workspace, "sizes").get(
                video.digest,
                lambda: [math.prod(load_timeline(video.path).geometry.displayed_size()), video.path.stat().st_size],
            )
    kind = CAPTION_KINDS.index(piece.caption_kind) if piece.sentences else len(CAPTION_KINDS)
    return kind, -min(piece.frames, longest), -sizes[0], -sizes[1], len(piece.identity), piece.identity
