"""Recognises a folder's videos. A recording is named after its platform id or its content, once and for all."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import count

from sslsdata.corpus.footage.fingerprints import footage_key
from sslsdata.errors import UsageError
from sslsdata.records import Piece, normal_text
from sslsdata.store.corrections import LENGTH_TOLERANCE_FRAMES
from sslsdata.store.keys import fits_text, key_of
from sslsdata.store.pieces import Recording

# What a video must share with a known recording to be it, the surest first. Identical files differ only in their
# names and captions. The last three are another download or encoding.
_LIKENESSES: tuple[Callable[[Recording], Hashable], ...] = (
    lambda each: (each.digest, each.names[-1], each.captions),
    lambda each: (each.digest, each.names[-1].rpartition("/")[2], each.captions),
    lambda each: (each.digest, each.captions),
    lambda each: (each.digest, each.names[-1]),
    lambda each: each.digest,
    lambda each: each.origin.source_id and (each.origin.source_id, each.names[-1]),
    lambda each: each.origin.source_id,
    lambda each: each.names[-1],
)


def as_recording(piece: Piece) -> Recording:
    """A piece that a workspace holds. One from before there were recordings has ids that are made from its name."""
    return Recording(
        id=piece.recording or piece.video,
        piece_id=piece.piece_id,
        names=(piece.video,),
        digest=piece.digests[0],
        frames=piece.frames,
        captions=key_of("captions", piece.texts),
        footage=footage_key(piece),
        origin=piece.origin,
        split=piece.split,
    )


def identify(pieces: Sequence[Piece], known: Sequence[Recording]) -> list[Recording]:
    """For each piece a known recording brought up to date, or a new one without a split."""
    fresh = [replace(as_recording(piece), split=None) for piece in pieces]
    before = _recognise(fresh, known)
    taken_ids, taken_piece_ids = {each.id for each in known}, set[str]()
    # Those that were there first keep their piece's id, and the order of the others owes nothing to their names.
    for at in sorted(range(len(fresh)), key=lambda at: (at not in before, fresh[at].digest, fresh[at].captions)):
        each = fresh[at]
        if old := before.get(at):
            names = (*(name for name in old.names if name != each.names[0]), *each.names)
            each = replace(each, id=old.id, piece_id=old.piece_id, names=names, split=old.split, group=old.group)
            # Its info.json may have stayed behind when it was renamed.
            if replace(each.origin, source_id=None, url=None).is_empty and not old.origin.is_empty:
                each = replace(each, origin=old.origin if _may_be(each, old) else each.origin)
        else:
            each = replace(each, id=_unused(pieces[at].public_id, taken_ids))
        fresh[at] = replace(each, piece_id=_unused(each.piece_id, taken_piece_ids))
    return fresh


def with_released_texts(piece: Piece) -> Piece:
    """A release's texts as they were published. Saved in a code page, other scripts become question marks."""
    sentences = []
    for sentence, released in zip(piece.sentences, piece.released, strict=True):
        forms = (sentence.text, normal_text(sentence.text))
        if (text := next((each for each in forms if fits_text(released.id, each, sentence.index)), None)) is None:
            raise UsageError(
                f"The release's pair {released.id} has the text {sentence.text!r}, which is not the one that was "
                "published. Take the file from the download again, and in a spreadsheet save it as CSV UTF-8. "
                "To keep a text that you have changed, add a letter to its id."
            )
        sentences.append(replace(sentence, text=text))
    return replace(piece, sentences=tuple(sentences))


def _recognise(fresh: Sequence[Recording], known: Sequence[Recording]) -> dict[int, Recording]:
    found: dict[int, Recording] = {}
    for likeness in _LIKENESSES:
        claimed, unclaimed = {each.id for each in found.values()}, defaultdict(list)
        for old in known:
            if old.id not in claimed and (key := likeness(old)):
                unclaimed[key].append(old)
        for at, each in enumerate(fresh):
            rivals = [] if at in found else unclaimed.get(likeness(each), [])
            if same := next((old for old in rivals if old.digest == each.digest or _may_be(each, old)), None):
                found[at] = same
                rivals.remove(same)
    return found


def _may_be(each: Recording, old: Recording) -> bool:
    if each.origin.source_id and old.origin.source_id:
        return each.origin.source_id == old.origin.source_id
    return abs(each.frames - old.frames) <= LENGTH_TOLERANCE_FRAMES


def _unused(name: str, taken: set[str]) -> str:
    """Takes the name, or `NAME~2` and so on."""
    free = next(each for each in (f"{name}~{n}" if n > 1 else name for n in count(1)) if each not in taken)
    taken.add(free)
    return free
