"""Finds each file's length, digest, crop and subtitle tracks. A file is read again only when it has changed."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.corpus.captions.text import note
from sslsdata.corpus.folder.files import VideoNames
from sslsdata.errors import BadFileError, Cause
from sslsdata.features.imported import FeatureClock, check_length, measure_features
from sslsdata.features.pose_files import read_pose
from sslsdata.records import FRAMES_PER_SECOND, MAX_VIDEO_HOURS, Box, Clip, File, Span, grouped
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.store.cache import Cache
from sslsdata.store.features import is_pose
from sslsdata.store.keys import digest_of, key_of
from sslsdata.store.sources import Stamp, current_digest, holding_still, known_digest
from sslsdata.store.workspace import Workspace
from sslsdata.video.crop import find_signer
from sslsdata.video.timeline import load_timeline
from sslsdata.video.tracks import Track, read_tracks

# Below these, starting workers takes longer than reading the files.
_BYTES_WORTH_WORKERS, _FILES_WORTH_WORKERS = 300 << 20, 50
# Raise this with each new fact, and each new reason to refuse a file.
_FACTS_VERSION = 3


@dataclass(frozen=True)
class _Input:
    """A feature file if it has a clock, and otherwise a video."""

    path: Path
    clock: FeatureClock | None = None
    find_signer: bool = False

    def key(self, digest: str) -> str:
        return key_of("recording", _FACTS_VERSION, digest, self.clock, self.find_signer)


@dataclass
class Recordings:
    """A `Measure`. After a call, `dimensions` is the width of the features, if there are any."""

    workspace: Workspace | None
    workers: Workers
    crop: Box | str | None
    features: Mapping[str, Path]
    clock: FeatureClock
    dimensions: int = 0

    def __call__(self, paths: Mapping[str, Path | None]) -> dict[str, Clip | BadFileError]:
        videos = {name: _Input(path, find_signer=self.crop == "auto") for name, path in paths.items() if path}
        features = self._feature_files(paths)
        facts = self._inspect_all({*videos.values(), *(own[0] for own in features.values() if len(own) == 1)})
        widths = Counter(found["dimensions"] for item, found in facts.items() if item.clock and isinstance(found, dict))
        self.dimensions = max(sorted(widths), key=widths.__getitem__, default=0)
        clips: dict[str, Clip | BadFileError] = {}
        for name in paths:
            try:
                clips[name] = self._clip(name, videos.get(name), features.get(name, []), facts)
            except BadFileError as error:
                clips[name] = error
        return clips

    def _feature_files(self, videos: Collection[str]) -> dict[str, list[_Input]]:
        """Features are matched as captions are. A file goes only to the one video that it fits best."""
        names = VideoNames(self.features, Path("/"))
        matches = {video: names.match(video, any_folder=True) for video in videos if self.features}
        claims = grouped((match.videos, (match.distance, video)) for video, match in matches.items() if match)
        return {
            best[1]: [_Input(self.features[name], self.clock) for name in found]
            for found, (best, *others) in ((found, sorted(rivals)) for found, rivals in claims.items())
            if not others or others[0][0] > best[0]
        }

    def _clip(self, name: str, video: _Input | None, features: list[_Input], facts: Mapping[_Input, Any]) -> Clip:
        if len(features) > 1:
            rivals = ", ".join(str(item.path) for item in features)
            raise BadFileError(f"several feature files fit: {rivals}", Cause.BAD_FEATURES)
        if self.features and not features:
            raise BadFileError(f"no feature file {name}.npy or {name}.pose was found", Cause.BAD_FEATURES)
        if not (present := [video, *features] if video else features):
            raise BadFileError(f"no video of {name} was found", Cause.NO_VIDEO)
        for item in present:
            if isinstance(failure := facts[item], Failure):
                is_plain = item.clock and failure.code == Cause.BAD_FILE
                raise BadFileError(failure.reason, Cause.BAD_FEATURES if is_plain else failure.code)
        main = facts[present[0]]
        for item in features:
            if not (video or is_pose(item.path) or self.clock.window > 1):
                note("Without its video, each row was taken to see one frame", "for I3D, give --feature-window 16")
            poses, rate = facts[item].get("poses", (None, None))
            if not (video and poses == main["pictures"]):
                check_length(name, facts[item]["frames"], main["frames"], self.clock, own_rate=rate)
            if (width := facts[item]["dimensions"]) != self.dimensions:
                reason = f"{item.path.name} has {width} dimensions, and most have {self.dimensions}"
                raise BadFileError(reason, Cause.BAD_FEATURES)
        box = Box(**main["box"]) if main.get("box") else self.crop if isinstance(self.crop, Box) else None
        files = [File(item.path, facts[item]["digest"], facts[item].get("picture_start", 0.0)) for item in present]
        return Clip(name, Span(0, main["frames"]), files[0] if video else None, files[-1] if features else None, box)

    def _inspect_all(self, inputs: set[_Input]) -> dict[_Input, Any]:
        digests = {item: self.workspace and known_digest(self.workspace, item.path) for item in inputs}
        cache = Cache(self.workspace, "recordings")
        facts = {item: cache.read(item.key(digest)) for item, digest in digests.items() if digest}
        unknown = sorted((item for item in inputs if not facts.get(item)), key=lambda item: item.path)
        size = sum(item.path.stat().st_size if item.path.is_file() else 1 << 23 for item in unknown)
        workers = self.workers if self.crop == "auto" or size > _BYTES_WORTH_WORKERS else Workers(1)
        return facts | dict(run_tasks(partial(_inspect, cache), unknown, workers, "Checking files"))


def _inspect(cache: Cache, item: _Input, device: Device) -> dict[str, Any]:
    facts: dict[str, Any]
    with holding_still([path := item.path]):
        if item.clock:
            frames, dimensions = measure_features(path, item.clock)
            if frames > MAX_VIDEO_HOURS * 3600 * FRAMES_PER_SECOND:
                raise BadFileError(f"{path.name} covers more than the limit of {MAX_VIDEO_HOURS} hours")
            facts = {"frames": frames, "dimensions": dimensions}
            if is_pose(path):
                facts["poses"] = read_pose(path).frames, read_pose(path).rate
        else:
            timeline = load_timeline(path)
            facts = {"frames": timeline.frames, "pictures": len(timeline.pts), "picture_start": timeline.delay}
        facts["digest"] = current_digest(cache.workspace, path) if cache.workspace else digest_of(path)

    def signer_box() -> dict[str, float]:
        with holding_still([path]):
            return asdict(box) if (box := find_signer(path, facts["frames"])) else {}

    if item.find_signer:  # Kept by digest, so that a corpus that has moved is not searched again.
        facts["box"] = cache.get(key_of("signers", facts["digest"]), signer_box)
    cache.write(item.key(facts["digest"]), facts)
    return facts


def tracks_of(workspace: Workspace | None, workers: Workers, paths: Collection[Path]) -> dict[Path, Any]:
    """A `ReadTracks`, once it has its first two arguments."""
    cache = Cache(workspace, "tracks", list[Track])
    found: dict[Path, Any] = {path: (stamp := Stamp.of(path)) and cache.read(stamp.written) for path in paths}
    unknown = [path for path, tracks in found.items() if tracks is None]
    workers = workers if len(unknown) > _FILES_WORTH_WORKERS else Workers(1)
    for path, result in run_tasks(partial(_read, cache), unknown, workers, "Looking for subtitle tracks"):
        found[path] = BadFileError(result.reason, result.code) if isinstance(result, Failure) else result
    return found


def _read(cache: Cache, path: Path, device: Device) -> list[Track]:
    stamp = Stamp.of(path)
    return cache.get(stamp.written, partial(read_tracks, path)) if stamp else read_tracks(path)
