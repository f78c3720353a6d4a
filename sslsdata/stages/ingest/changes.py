"""How a fresh reading of a corpus differs from the pieces that the workspace holds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from sslsdata.corpora.corpus import Corpus
from sslsdata.outcome import counted
from sslsdata.records import Piece, Rejection
from sslsdata.store.rejected import GONE, reject_piece, surviving_rejected
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True)
class Changes:
    """Each is a list of `piece_id`s. A piece that is `unusable` still has its files, and one that is `gone` has not."""

    added: list[str]
    gone: list[str]
    unusable: list[str]
    replaced: list[str]
    recaptioned: list[str]
    rearranged: list[str]

    def describe_outdated(self) -> list[str]:
        """The changes that make what was cut wrong, and not just incomplete."""
        return _described(
            {"replaced": self.replaced, "with changed captions": self.recaptioned, "no longer usable": self.unusable}
            | {"with another name, split, source or best copy": self.rearranged}
        )

    def describe(self) -> list[str]:
        return _described({"added": self.added, "gone": self.gone}) + self.describe_outdated()


def changes_between(held: Sequence[Piece], fresh: Sequence[Piece]) -> Changes:
    before, now = ({piece.piece_id: piece for piece in pieces} for pieces in (held, fresh))
    both, lost = [name for name in before if name in now], [name for name in before if name not in now]
    return Changes(
        added=[name for name in now if name not in before],
        gone=[name for name in lost if _is_absent(before[name])],
        unusable=[name for name in lost if not _is_absent(before[name])],
        replaced=[name for name in both if _content(before[name]) != _content(now[name])],
        recaptioned=[name for name in both if before[name].sentences != now[name].sentences],
        rearranged=[name for name in both if _is_rearranged(before[name], now[name])],
    )


def gone_videos(
    workspace: Workspace, stage: str, held: Sequence[Piece], corpus: Corpus, present: Collection[str]
) -> list[Rejection]:
    """The sentences of earlier runs that `corpus` does not account for. They are listed until their video is back.

    `present` has all the names that its videos have had.
    """
    names = {*present, *(row.video for row in corpus.rejected)}
    # Captions that are left behind are rejected already, perhaps under another spelling of the video's name.
    paths = ((PurePosixPath(row.video), row.text) for row in corpus.rejected)
    orphans = {(name, text) for path, text in paths for name in (path.name, path.stem)}
    earlier = [row for row in surviving_rejected(workspace).get(stage, ()) if row.reason.startswith(GONE)]
    listed, digests = {row.video for row in earlier}, digests_in(corpus.pieces)
    gone = [
        row
        for piece in held
        if piece.video not in names and piece.video not in listed and not digests_in([piece]) <= digests
        for row in reject_piece(piece, f"{GONE}. Its work is kept until `sslsdata clean`", failed=False)
    ]
    return [
        row
        for row in (*earlier, *gone)
        if row.video not in names and (PurePosixPath(row.video).name, row.text) not in orphans
    ]


def digests_in(pieces: Sequence[Piece]) -> set[str]:
    return {digest for piece in pieces for digest in piece.digests}


def _is_absent(piece: Piece) -> bool:
    files = (file for clip in piece.clips for file in (clip.video, clip.features) if file)
    return not all(file.path.exists() for file in files)


def _is_rearranged(held: Piece, fresh: Piece) -> bool:
    """A piece from before origins were read has none to be wrong about."""
    has_origin = held.recording or not held.origin.is_empty
    is_new_copy = fresh.duplicate_of and not held.duplicate_of
    return bool(
        (held.video, held.split, held.released) != (fresh.video, fresh.split, fresh.released)
        or is_new_copy
        or (has_origin and held.origin != fresh.origin)
    )


def _content(piece: Piece) -> list[object]:
    return [
        (clip.span, clip.box, [file and file.digest for file in (clip.video, clip.features)]) for clip in piece.clips
    ]


def _described(changes: dict[str, list[str]]) -> list[str]:
    return [f"{counted(len(names), 'piece')} {how}, such as {names[0]}" for how, names in changes.items() if names]
