"""Finding poses, against MediaPipe Holistic on the same pictures; and the memory that importing an hour of them takes.

    python benchmarks/poses.py find VIDEO...
    python benchmarks/poses.py import SCRATCH

Times are CPU time over all threads. Ours include decoding and normalising, and Holistic's are of its graph alone.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np

from sslsdata.features.backbone import Backbone
from sslsdata.features.landmarks import (
    BODY_NAMES,
    FACE,
    FACE_NUMBERS,
    HAND_NAMES,
    LEFT_HAND,
    POINTS,
    RIGHT_HAND,
    USUAL_STRIDE,
    landmarks_spec,
)
from sslsdata.features.pose import pose_features
from sslsdata.features.pose_finder import require_networks
from sslsdata.records import FRAMES_PER_SECOND, Clip, File, Span
from sslsdata.video.read import read_frames
from sslsdata.video.timeline import probe

STRIDE = USUAL_STRIDE
HOUR_FRAMES = 3600 * FRAMES_PER_SECOND
PARTS = {"arms": slice(11, 17), "face": FACE, "left hand": LEFT_HAND, "right hand": RIGHT_HAND}
HOLISTIC_SIZES = {"pose": 33, "face": 468, "left_hand": 21, "right_hand": 21}


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("videos", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--seconds", default=8, help="Of each video.")
def find(videos: tuple[Path, ...], seconds: int) -> None:
    require_networks()  # Holistic, too, is started only in the version that downloads nothing.
    backbone, found, spent = Backbone(landmarks_spec(STRIDE)), [], np.zeros(2)
    for path in videos:
        clip = Clip(path.stem, Span(0, min(probe(path).frames, seconds * FRAMES_PER_SECOND)), File(path, ""))
        pictures = list(read_frames([clip], size=lambda *size: size, pixel_format="rgb24", every=STRIDE))
        backbone.features((Clip(clip.name, Span(0, 1), clip.video),))
        start = time.process_time()
        pose_features(ours := backbone.features((clip,)).reshape(-1, POINTS, 4), STRIDE)
        own_seconds, (theirs, their_seconds) = time.process_time() - start, holistic(pictures)
        spent += own_seconds, their_seconds
        found.append((ours, theirs))
    ours, theirs = map(np.concatenate, zip(*found, strict=True))
    for name, each in zip(("ours", "Holistic"), spent / len(ours), strict=True):
        print(f"{name}: {1000 * each:.1f} ms a picture, {each * HOUR_FRAMES / STRIDE / 60:.0f} min for an hour")
    widths = np.hypot(*(theirs[:, 11, :2] - theirs[:, 12, :2]).T)
    for name, part in PARTS.items():
        has, had = ours[:, part.start, 3] > 0, theirs[:, part.start, 3] > 0
        gaps = np.linalg.norm(ours[:, part, :2] - theirs[:, part, :2], axis=2)[has & had] / widths[has & had, None]
        print(f"{name}: found in {has.mean():.0%} (Holistic {had.mean():.0%}), {np.median(gaps):.3f} shoulders apart")


def holistic(pictures: list[np.ndarray]) -> tuple[np.ndarray, float]:
    from mediapipe.python.solutions.holistic import Holistic

    with Holistic(model_complexity=1) as graph:
        graph.process(pictures[0])
        start = time.process_time()
        results = [graph.process(picture) for picture in pictures]
        seconds = time.process_time() - start
    (height, width), parts = pictures[0].shape[:2], []
    for name, size in HOLISTIC_SIZES.items():
        parts.append(part := np.zeros((len(pictures), size, 4)))
        for row, result in zip(part, results, strict=True):
            if points := getattr(result, f"{name}_landmarks"):
                row[:] = [(point.x * width, point.y * height, point.z, 1) for point in points.landmark]
    return np.hstack([parts[0], parts[1][:, FACE_NUMBERS], *parts[2:]]), seconds


@main.command("import")
@click.argument("scratch", type=click.Path(file_okay=False, path_type=Path))
def import_an_hour(scratch: Path) -> None:
    """Random points in Holistic's whole layout."""
    from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions

    names = {"POSE": BODY_NAMES, "FACE": range(468), "LEFT_HAND": HAND_NAMES}
    names |= {"RIGHT_HAND": HAND_NAMES, "POSE_WORLD": BODY_NAMES}
    parts = [
        PoseHeaderComponent(f"{name}_LANDMARKS", list(map(str, each)), [], [], "XYZC") for name, each in names.items()
    ]
    header, folder = PoseHeader(0.2, PoseHeaderDimensions(640, 360), parts), scratch / "in"
    folder.mkdir(parents=True)
    (folder / "hour.txt").write_text("An hour.\n")
    with (folder / "hour.pose").open("wb") as file:
        header.write(file)
        file.write(np.array((FRAMES_PER_SECOND, HOUR_FRAMES, 1), "<f4,<u4,<u2").tobytes())
        block = np.random.default_rng(0).random(header.total_points() * 4 * HOUR_FRAMES // 100, np.float32)
        file.writelines([block.tobytes()] * 100)
    command = ["build-benchmark", "folder", folder, "--features", folder, "-w", scratch / "work", "--workers", "1"]
    subprocess.run([sys.executable, "-m", "sslsdata", *command], check=True)
    used, size = resource.getrusage(resource.RUSAGE_CHILDREN), (folder / "hour.pose").stat().st_size
    print(f"{size / 1e6:.0f} MB file: {used.ru_utime + used.ru_stime:.0f} s, peak {used.ru_maxrss / 1e3:.0f} MB")


if __name__ == "__main__":
    main()
