"""Fits the pose scorer, prints its held-out accuracy, and writes scorer.json.

    python scripts/fit_poses.py DATA SCRATCH

DATA holds the folders that docs/data.md lists. The landmarks take some minutes to find, and are kept in SCRATCH.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import click
import numpy as np
from fit_builtin import baseline, cut, cut_with, evidence_of, fit_motion, how2sign_pauses, print_joins, summarise
from fit_builtin_corpora import Video, read_excerpts, read_phoenix_clips
from fit_builtin_intervals import Results, print_table
from fit_builtin_weights import Labelled, fit_weights

from sslsdata.alignment.evidence import Evidence, Source
from sslsdata.features.backbone import Backbone
from sslsdata.features.landmarks import POINTS, landmarks_spec
from sslsdata.features.pose import pose_features
from sslsdata.scorers.motion import MotionWeights, builtin_prior, unconfirmed_calibration
from sslsdata.scorers.poses import DEFAULT_WEIGHT, FEATURES, MOTION_WEIGHT, pose_evidence, pose_terms

OUTPUT = Path(__file__).resolve().parents[1] / "sslsdata/scorers/poses.json"
PENALTY = 8.0
# The recordings of the excerpts' second signer.
SECOND_SIGNER = ("-d5dN54tH2E", "-f1_kdl050s", "-fZc293MpJk")


@dataclass(frozen=True)
class Posed:
    video: Video
    rows: np.ndarray


@dataclass(frozen=True)
class Scored:
    video: Video
    motion: Evidence
    poses: Evidence


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("scratch", type=click.Path(file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=OUTPUT, help="The file to write.")
@click.option("--resamples", type=click.IntRange(min=1), default=1000, help="Bootstrap draws for the intervals.")
def main(data: Path, scratch: Path, out: Path, resamples: int) -> None:
    excerpts = [with_poses(video, scratch) for video in read_excerpts(data / "excerpts")]
    clips = [with_poses(video, scratch) for video in read_phoenix_clips(data)]
    by_recording = held_out(excerpts, lambda video: video.recording)
    by_signer = held_out(excerpts, lambda video: video.recording in SECOND_SIGNER)
    settings = {
        "without_cues": without_cues(by_recording),
        "with_cues": [each for each in by_recording if each.video.cues],
        "phoenix": scored(clips, excerpts),
        "other_signer_without_cues": without_cues(by_signer),
        "other_signer_with_cues": [each for each in by_signer if each.video.cues],
    }
    accuracy = {}
    for name, videos in settings.items():
        print_table(name, rows := compare_sources(videos), resamples)
        accuracy[name] = asdict(summarise(rows["--poses"], rows["baseline"]))
    print_joins([each.video for each in by_recording], [each.poses for each in by_recording])
    fitted = {"weights": asdict(fit_poses(excerpts)), "accuracy": accuracy}
    rounded = json.loads(json.dumps(fitted), parse_float=lambda number: round(float(number), 4))
    out.write_text(json.dumps(rounded, indent=2) + "\n", encoding="utf-8")


def with_poses(video: Video, scratch: Path) -> Posed:
    path, stride = scratch / f"{video.clips[0].name}.npy", FEATURES.stride
    if not path.exists():
        scratch.mkdir(parents=True, exist_ok=True)
        np.save(path, Backbone(landmarks_spec(stride)).features(tuple(video.clips)))
    return Posed(video, pose_features(np.load(path).reshape(-1, POINTS, 4), stride))


def fit_poses(videos: Sequence[Posed]) -> MotionWeights:
    labelled = [Labelled(pose_terms(each.rows), each.video.frames, each.video.spans) for each in videos]
    return fit_weights(labelled, how2sign_pauses(builtin_prior()), PENALTY)


def scored(videos: Sequence[Posed], training: Sequence[Posed]) -> list[Scored]:
    motion, poses = fit_motion([each.video for each in training], builtin_prior()), fit_poses(training)
    return [
        Scored(each.video, evidence_of(each.video, motion), pose_evidence(each.rows, each.video.frames, poses))
        for each in videos
    ]


def held_out(videos: Sequence[Posed], group_of: Callable[[Video], object]) -> list[Scored]:
    """Each group is scored with the weights of motion and of poses that the other groups give."""
    results = []
    for group in dict.fromkeys(group_of(each.video) for each in videos):
        own = [each for each in videos if group_of(each.video) == group]
        results += scored(own, [each for each in videos if group_of(each.video) != group])
    return results


def without_cues(videos: Sequence[Scored]) -> list[Scored]:
    return [replace(each, video=replace(each.video, cues=())) for each in videos]


def compare_sources(videos: Sequence[Scored]) -> dict[str, Results]:
    plain, prior, unconfirmed = [each.video for each in videos], builtin_prior(), unconfirmed_calibration()
    both = [
        [
            Source("motion", each.motion, MOTION_WEIGHT, prior),
            Source("poses", each.poses, DEFAULT_WEIGHT),
        ]
        for each in videos
    ]
    alone = [[Source("poses", each.poses, DEFAULT_WEIGHT, prior)] for each in videos]
    return {
        "baseline": baseline(plain),
        "built-in": cut(plain, [each.motion for each in videos], prior, unconfirmed),
        "--poses": cut_with(plain, both, unconfirmed),
        "poses alone": cut_with(plain, alone, unconfirmed),
    }


if __name__ == "__main__":
    main()
