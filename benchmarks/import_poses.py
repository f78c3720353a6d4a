"""Time the import of one `.pose` file as one piece and as many, in CPU seconds.

python benchmarks/import_poses.py [--minutes 2] [--pieces 12]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from pose_format import Pose, PoseHeader
from pose_format.numpy import NumPyPoseBody
from pose_format.pose_header import PoseHeaderComponent, PoseHeaderDimensions

from sslsdata.features.imported import FeatureClock, imported_spec, read_imported
from sslsdata.records import FRAMES_PER_SECOND, Clip, File, Span

POINTS = 543  # As many as MediaPipe Holistic has.


def write_random_poses(path, frames):
    part = PoseHeaderComponent("BODY", list(map(str, range(POINTS))), [(0, 1)], [(0, 0, 0)], "XYC")
    points = np.random.default_rng(0).random((frames, 1, POINTS, 2), np.float32)
    body = NumPyPoseBody(FRAMES_PER_SECOND, points, np.ones(points.shape[:3], np.float32))
    with path.open("wb") as file:
        Pose(PoseHeader(0.2, PoseHeaderDimensions(640, 480), [part]), body).write(file)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=int, default=2)
    parser.add_argument("--pieces", type=int, default=12)
    options = parser.parse_args()
    frames, spec = options.minutes * 60 * FRAMES_PER_SECOND, imported_spec(FeatureClock(), 2 * POINTS)
    with tempfile.TemporaryDirectory() as folder:
        for pieces in (1, options.pieces):
            write_random_poses(path := Path(folder, f"{pieces}.pose"), frames)
            before = time.process_time()
            for piece in range(pieces):
                span = Span(piece * frames // pieces, (piece + 1) * frames // pieces)
                read_imported([Clip("poses", span, features=File(path, ""))], FeatureClock(), spec)
            print(f"{pieces:3} pieces {time.process_time() - before:6.2f} CPU s")


if __name__ == "__main__":
    main()
