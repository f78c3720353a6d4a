"""Takes the fingerprints that scoring has not left behind."""

from collections import deque
from collections.abc import Sequence
from functools import partial

from sslsdata.duplicates.fingerprint import Fingerprinter
from sslsdata.evidence.motion import small_pictures
from sslsdata.progress import track
from sslsdata.records import Piece
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Seat, Workers
from sslsdata.store.fingerprints import Fingerprints, footage_key
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace


def take_fingerprints(workspace: Workspace, pieces: Sequence[Piece], workers: Workers) -> list[Piece]:
    """Gives the pieces that are still without one. Give workers without GPUs."""
    store, by_key = Fingerprints(workspace), {footage_key(piece): piece for piece in pieces}
    missing = [piece for key, piece in by_key.items() if piece.has_video and not store.has(key)]
    missing.sort(key=lambda piece: -piece.frames)
    deque(track(run_tasks(partial(_take, workspace), missing, workers), "Looking for copies", len(missing)), 0)
    return [piece for key, piece in by_key.items() if not store.has(key)]


def borrow_fingerprints(
    workspace: Workspace, other: Workspace, pieces: Sequence[Piece], workers: Workers
) -> list[Piece]:
    """The same for the pieces of another workspace, which is only read."""
    ours, theirs = Fingerprints(workspace), Fingerprints(other)
    for key in map(footage_key, pieces):
        if not ours.has(key) and theirs.has(key):
            ours.write(key, theirs.read(key))
    return take_fingerprints(workspace, pieces, workers)


def _take(workspace: Workspace, piece: Piece, seat: Seat) -> None:
    taker = Fingerprinter()
    with unchanged_videos(workspace, piece.clips):
        deque(taker.watch(small_pictures(piece.clips, seat.threads)), 0)
    Fingerprints(workspace).write(footage_key(piece), taker.result())
