"""The subtitle tracks of videos. Reading them goes through the whole file, so it is done once."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

import msgspec

from sslsdata.progress import track
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Seat, Workers
from sslsdata.store.cache import Cache
from sslsdata.store.sources import Stamp
from sslsdata.store.workspace import Workspace
from sslsdata.video.subtitles import Track, read_tracks

# Below this, starting workers takes longer than reading the files.
_FILES_WORTH_WORKERS = 50


def tracks_of(workspace: Workspace | None, workers: Workers, paths: Collection[Path]) -> dict[Path, list[Track] | str]:
    """A `ReadTracks`, once it has its first two arguments."""
    cache = Cache(workspace, "tracks") if workspace else None
    found = {path: cache.read(stamp.written) if cache and (stamp := Stamp.of(path)) else None for path in paths}
    if unknown := [path for path, tracks in found.items() if tracks is None]:
        results = run_tasks(
            partial(_read, cache), unknown, workers if len(unknown) > _FILES_WORTH_WORKERS else Workers(1)
        )
        found |= track(results, "Looking for subtitle tracks", len(unknown))
    return {
        path: tracks.reason if isinstance(tracks, Failure) else msgspec.convert(tracks, list[Track] | str)
        for path, tracks in found.items()
    }


def _read(cache: Cache | None, path: Path, seat: Seat) -> object:
    stamp, tracks = Stamp.of(path), msgspec.to_builtins(read_tracks(path))
    if cache and stamp:
        cache.write(stamp.written, tracks)
    return tracks
