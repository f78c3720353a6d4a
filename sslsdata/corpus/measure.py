"""Finds each file's length, digest, crop and subtitle tracks. A file is read again only when it has changed."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.corpus.folder.files import VideoNames
from sslsdata.errors import BadFileError, Cause
from sslsdata.features.imported import FeatureClock, check_length, measure_features
from sslsdata.features.pose_files import read_pose
from sslsdata.messages import track
from sslsdata.records import FRAMES_PER_SECOND, MAX_VIDEO_HOURS, Box, Clip, File, Span
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.store.cache import Cache
from sslsdata.store.features import is_pose
from sslsdata.store.keys import digest_of, key_of
from sslsdata.store.sources import Stamp, current_digest, holding_still, known_digest
from sslsdata.store.workspace import Workspace
from sslsdata.video.crop import find_signer
from sslsdata.video.subtitles import Track, picture_start, read_tracks
from sslsdata.video.timeline import load_timeline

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


class Recordings:
    """A `Measure`. After a call, `dimensions` is the width of the features, if there are any."""

    def __init__(
        self,
        workspace: Workspace | None,
        workers: Workers,
        *,
        crop: Box | str | None,
        features: Mapping[str, Path],
        clock: FeatureClock,
    ) -> None:
        self._workspace = workspace
        self._workers, self._crop, self._features, self._clock = workers, crop, features, clock
        self.dimensions = 0

    def __call__(self, videos: Mapping[str, Path | None]) -> dict[str, Clip | BadFileError]:
        files = self._feature_files(videos)
        inputs = {
            name: (
                _Input(path, find_signer=self._crop == "auto") if path else None,
                _Input(files[name][0], self._clock) if len(files.get(name, ())) == 1 else None,
            )
            for name, path in videos.items()
        }
        facts = self._inspect_all({item for pair in inputs.values() for item in pair if item})
        widths = Counter(found["dimensions"] for item, found in facts.items() if item.clock and isinstance(found, dict))
        self.dimensions = max(sorted(widths), key=widths.__getitem__, default=0)
        clips: dict[str, Clip | BadFileError] = {}
        for name, (video, features) in inputs.items():
            try:
                if self._features and not features:
                    rivals = ", ".join(map(str, files.get(name, ())))
                    reason = (
                        f"several feature files fit: {rivals}"
                        if rivals
                        else f"no feature file {name}.npy or {name}.pose was found"
                    )
                    raise BadFileError(reason, Cause.BAD_FEATURES)
                clips[name] = self._clip(name, video, features, facts)
            except BadFileError as error:
                clips[name] = error
        return clips

    def _feature_files(self, videos: Collection[str]) -> dict[str, list[Path]]:
        """Features are matched as captions are. A file goes only to the one video that it fits best."""
        names, claims = VideoNames(self._features, Path("/")), dict[tuple[str, ...], list[tuple[int, str]]]()
        for video in videos if self._features else ():
            if match := names.match(video, any_folder=True):
                claims.setdefault(match.videos, []).append((match.distance, video))
        return {
            best[1]: [self._features[name] for name in found]
            for found, (best, *others) in ((found, sorted(rivals)) for found, rivals in claims.items())
            if not others or others[0][0] > best[0]
        }

    def _clip(self, name: str, video: _Input | None, features: _Input | None, facts: Mapping[_Input, Any]) -> Clip:
        if not (present := [item for item in (video, features) if item]):
            raise BadFileError(f"no video of {name} was found", Cause.NO_VIDEO)
        for item in present:
            if isinstance(failure := facts[item], Failure):
                is_plain = item.clock and failure.code == Cause.BAD_FILE
                raise BadFileError(failure.reason, Cause.BAD_FEATURES if is_plain else failure.code)
        frames = facts[present[0]]["frames"]
        if features:
            poses, rate = facts[features].get("poses", (None, None))
            if not (video and poses == facts[video]["pictures"]):
                check_length(name, facts[features]["frames"], frames, self._clock, own_rate=rate)
            if (width := facts[features]["dimensions"]) != self.dimensions:
                raise BadFileError(
                    f"{features.path.name} has {width} dimensions, and most have {self.dimensions}", Cause.BAD_FEATURES
                )
        found_box = video and facts[video].get("box")
        box = Box(**found_box) if found_box else self._crop if isinstance(self._crop, Box) else None
        video_file, feature_file = (
            File(item.path, facts[item]["digest"], facts[item].get("picture_start", 0.0)) if item else None
            for item in (video, features)
        )
        return Clip(name, Span(0, frames), video_file, feature_file, box)

    def _inspect_all(self, inputs: set[_Input]) -> dict[_Input, Any]:
        facts = {item: self._workspace and _recall(self._workspace, item) for item in inputs}
        unknown = sorted((item for item, found in facts.items() if not found), key=lambda item: item.path)
        size = sum(item.path.stat().st_size if item.path.is_file() else 1 << 23 for item in unknown)
        is_heavy = self._crop == "auto" or size > _BYTES_WORTH_WORKERS
        results = run_tasks(partial(_inspect, self._workspace), unknown, self._workers if is_heavy else Workers(1))
        return facts | dict(track(results, "Checking files", len(unknown)))


def _key(item: _Input, digest: str) -> str:
    return key_of("recording", _FACTS_VERSION, digest, item.clock, item.find_signer)


def _recall(workspace: Workspace, item: _Input) -> dict[str, Any] | None:
    digest = known_digest(workspace, item.path)
    return Cache(workspace, "recordings").read(_key(item, digest)) if digest else None


def _inspect(workspace: Workspace | None, item: _Input, device: Device) -> dict[str, Any]:
    cache = Cache(workspace, "recordings")
    facts: dict[str, Any]
    with holding_still([item.path]):
        if item.clock:
            frames, dimensions = measure_features(item.path, item.clock)
            if frames > MAX_VIDEO_HOURS * 3600 * FRAMES_PER_SECOND:
                raise BadFileError(f"{item.path.name} covers more than the limit of {MAX_VIDEO_HOURS} hours")
            facts = {"frames": frames, "dimensions": dimensions}
            if is_pose(item.path):
                poses = read_pose(item.path).file
                facts["poses"] = poses.frames, poses.rate
        else:
            timeline = load_timeline(item.path)
            facts = {
                "frames": timeline.frames,
                "pictures": timeline.pictures,
                "picture_start": picture_start(item.path),
            }
        facts["digest"] = current_digest(workspace, item.path) if workspace else digest_of(item.path)
    if item.find_signer:
        # Kept by digest, so that a corpus that has moved is not searched again.
        facts["box"] = cache.get(key_of("signers", facts["digest"]), partial(_signer_box, item.path, facts["frames"]))
    cache.write(_key(item, facts["digest"]), facts)
    return facts


def _signer_box(path: Path, frames: int) -> dict[str, float]:
    """Empty for the whole frame."""
    with holding_still([path]):
        box = find_signer(path, frames)
    return asdict(box) if box else {}


def tracks_of(
    workspace: Workspace | None, workers: Workers, paths: Collection[Path]
) -> dict[Path, list[Track] | BadFileError]:
    """A `ReadTracks`, once it has its first two arguments."""
    cache = Cache(workspace, "tracks", list[Track])
    found: dict[Path, Any] = {path: (stamp := Stamp.of(path)) and cache.read(stamp.written) for path in paths}
    unknown = [path for path, tracks in found.items() if tracks is None]
    results = run_tasks(partial(_read, cache), unknown, workers if len(unknown) > _FILES_WORTH_WORKERS else Workers(1))
    found |= track(results, "Looking for subtitle tracks", len(unknown))
    return {
        path: BadFileError(each.reason, each.code) if isinstance(each, Failure) else each
        for path, each in found.items()
    }


def _read(cache: Cache, path: Path, device: Device) -> list[Track]:
    stamp = Stamp.of(path)
    return cache.get(stamp.written, partial(read_tracks, path)) if stamp else read_tracks(path)
