"""Features that users already have: `.npy` arrays with one row per step, BOBSL's `features.mat`, and `.pose` files.

Rows are taken to be evenly spaced and centred in their recording. So the 15 frames that a sliding window of 16 loses
are shared between the two ends, and its first row lies on the middle of frames 0 to 15.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np

from sslsdata.errors import BadFileError, Cause, UsageError
from sslsdata.features.landmarks import POINTS, landmarks_spec
from sslsdata.features.pose_files import read_pose
from sslsdata.records import FRAMES_PER_SECOND, Clip, FeatureSpec, count_frames, on_piece_clock, to_frames, to_seconds
from sslsdata.store.features import LANDMARKS, is_pose
from sslsdata.video.folder import is_folder, walk
from sslsdata.video.timeline import load_timeline

FEATURE_SUFFIXES = (".npy", ".pose")
_LONGEST_UNSTATED_WINDOW = 16
_ROUNDING_FRAMES = 2
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class FeatureClock:
    """The source video's frames a second, the frames from one row to the next, and the frames that a row saw.

    A `.pose` file has one row per frame, at a rate that it states itself.
    """

    rate: float = 25
    stride: int = 1
    window: int = 1

    @property
    def frames_per_row(self) -> float:
        """The step from one row to the next, on the 25 fps clock."""
        return self.stride * FRAMES_PER_SECOND / self.rate

    def frames(self, rows: int) -> int:
        """How much of the 25 fps clock so many rows saw."""
        return max(1, to_frames(((rows - 1) * self.stride + max(self.window, self.stride)) / self.rate))


def find_features(folder: Path) -> dict[str, Path]:
    """The feature files by name: the path below the folder, without its suffix, or ID for `ID/features.npy`."""
    if not folder.is_dir():
        raise UsageError(f"--features {folder} is not a folder. Give a folder of .npy or .pose files")
    found: dict[str, Path] = {}
    for path in (Path(entry) for entry in walk(folder) if not is_folder(entry)):
        is_only_mat = path.name == "features.mat" and not path.with_suffix(".npy").exists()
        if path.suffix.lower() in FEATURE_SUFFIXES or is_only_mat:
            name = path.relative_to(folder).with_suffix("").as_posix().removesuffix("/features")
            if found.setdefault(name, path) != path:
                raise UsageError(f"{found[name]} and {path} are features of one video. Keep one kind in a folder")
    if not found:
        raise UsageError(f"{folder} holds no features: looked in it and below it for NAME.npy and NAME.pose")
    return found


def measure_features(path: Path, clock: FeatureClock) -> tuple[int, int]:
    """The frames that the file covers on the 25 fps clock, and its dimensions. Every value is checked."""
    read, (count, dimensions), clock = _open(path, clock)
    for start in range(0, 1 if is_pose(path) else count, _ROWS_AT_ONCE):  # To scale one pose, all are checked.
        with np.errstate(over="ignore"):
            rows = read(np.arange(start, min(start + _ROWS_AT_ONCE, count))).astype(np.float32)
        if not (sound := np.isfinite(rows.reshape(-1, dimensions)).all(axis=1)).all():
            raise BadFileError(f"{path.name} holds NaN or infinity, first in row {start + int(sound.argmin())}")
    return clock.frames(count), dimensions


def check_length(
    name: str, feature_frames: int, video_frames: int, clock: FeatureClock, *, own_rate: float | None = None
) -> None:
    """Refuse features that cannot be of this video. They may lack what a 16-frame window loses, or pad a last step."""
    lost = max((_LONGEST_UNSTATED_WINDOW - 1) * FRAMES_PER_SECOND / clock.rate, clock.frames_per_row)
    if not -lost - _ROUNDING_FRAMES <= feature_frames - video_frames <= clock.frames_per_row + _ROUNDING_FRAMES:
        options = f"They were read with --feature-rate {clock.rate:g} and --feature-stride {clock.stride}"
        cause = f"The file states {own_rate:g} frames a second" if own_rate else options
        raise BadFileError(
            f"the features of {name} cover {to_seconds(feature_frames):.2f} s, but its video lasts "
            f"{to_seconds(video_frames):.2f} s. {cause}",
            Cause.BAD_FEATURES,
        )


def imported_spec(clock: FeatureClock, dimensions: int) -> FeatureSpec:
    stride = max(1, round(clock.frames_per_row))
    preprocessing = f"rate {clock.rate:g}, stride {clock.stride}, window {clock.window}"
    return FeatureSpec("imported", dimensions, stride, offset=(stride - 1) / 2, preprocessing=preprocessing)


def read_imported(clips: Sequence[Clip], clock: FeatureClock, spec: FeatureSpec) -> np.ndarray:
    """A piece's rows as float32: for each row of `spec`, the source row that is nearest in time."""
    frames = count_frames(clips)
    # Frame f lasts from f to f + 1, so its middle is at f + 0.5.
    times = np.minimum(spec.offset + spec.stride * np.arange(spec.rows(frames)), frames - 1) + 0.5
    result = np.empty((len(times), spec.dimensions), np.float32)
    for clip, plays in on_piece_clock(clips):
        if clip.features is None:
            raise BadFileError(f"{clip.name} has no feature file")
        read, (count, width), own_clock = _open(clip.features.path, clock, as_landmarks=spec.backbone == LANDMARKS)
        if width != spec.dimensions:
            raise BadFileError(f"{clip.features.path.name} has {width} dimensions, and others have {spec.dimensions}")
        timeline = load_timeline(clip.video.path) if clip.video else None
        first, last = np.searchsorted(times, [plays.start, plays.end])
        own_times = times[first:last] - plays.start + clip.span.start
        if timeline and is_pose(clip.features.path) and count == len(timeline.pts):
            # The video knows the times better than the header, which often rounds 29.97 to 29 or 30.
            nearest = timeline.on_screen(own_times)
        else:
            from_middle = own_times - (timeline.frames if timeline else own_clock.frames(count)) / 2
            nearest = np.floor(from_middle / own_clock.frames_per_row + count / 2).astype(int)
        for at in range(0, len(nearest), _ROWS_AT_ONCE):
            block = slice(at, at + _ROWS_AT_ONCE)
            result[first:last][block] = read(nearest[block].clip(0, count - 1)).reshape(-1, width)
    return result


def read_landmarks(clips: Sequence[Clip], stride: int) -> np.ndarray:
    return read_imported(clips, FeatureClock(), landmarks_spec(stride)).reshape(-1, POINTS, 4)


def _open(
    path: Path, clock: FeatureClock, *, as_landmarks: bool = False
) -> tuple[Callable[[np.ndarray], np.ndarray], tuple[int, ...], FeatureClock]:
    """A function from the numbers of rows to their values, the counts of rows and dimensions, and the clock."""
    if is_pose(path):
        file = read_pose(path)
        read, dimensions = (file.landmarks, 4 * POINTS) if as_landmarks else (file.plain, file.plain_dimensions)
        return read, (file.frames, dimensions), FeatureClock(file.rate)
    array = _read_mat(path) if path.suffix == ".mat" else open_array(path)
    # Extractors often leave axes of one for the batch or the pooled frame.
    rows = array.squeeze() if array.ndim > 2 else array
    if rows.ndim != 2 or rows.dtype.kind not in "fiub":
        wanted = "Features are numbers of shape (time, dimensions)"
        raise BadFileError(f"{path.name} holds {array.dtype} of shape {array.shape}. {wanted}")
    if not rows.size:
        raise BadFileError(f"{path.name} is empty: its shape is {array.shape}")
    return rows.__getitem__, rows.shape, clock


def open_array(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, SyntaxError, TokenError) as error:
        raise BadFileError(f"{path.name} is not a whole .npy array, and pickles are never loaded: {error}") from None


def _read_mat(path: Path) -> np.ndarray:
    from scipy.io import loadmat

    try:
        return np.asarray(loadmat(path, variable_names=["preds"])["preds"])
    except Exception as error:  # A damaged file may raise any.
        raise BadFileError(f"{path} is no MATLAB file of version 7 or earlier with the array preds: {error}") from None
