"""Fits the built-in scorer and the default prior, prints their held-out accuracy, and writes builtin.json.

    python scripts/fit_builtin.py DATA

DATA holds the folders that docs/data.md lists.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import click
import numpy as np
from fit_builtin_corpora import Video, read_excerpts, read_phoenix_clips, read_speech_times, without_pictures
from fit_builtin_intervals import Results, print_table
from fit_builtin_tables import (
    CAUTION,
    cue_errors,
    fit_cue_errors,
    fit_table_prior,
    how2sign_runs,
    other_corpora,
    phoenix_runs,
)
from fit_builtin_weights import Labelled, fit_weights

from sslsdata.alignment.aligner import align
from sslsdata.alignment.confidence import judge
from sslsdata.alignment.evidence import Evidence, Source, no_evidence
from sslsdata.alignment.metrics import Comparison, Timed, score
from sslsdata.alignment.placement import Placement, proportional_spans
from sslsdata.alignment.prior import Calibration, Pauses, Prior, fit_calibration
from sslsdata.alignment.segopt import segopt
from sslsdata.alignment.trust import Trust, examine
from sslsdata.records import to_seconds
from sslsdata.scorers import motion
from sslsdata.scorers.motion import Accuracy

OUTPUT = Path(__file__).resolve().parents[1] / "sslsdata/scorers/motion.json"
NEAR_FRAMES = 12
TABLE_STRIDE = 4
RUNS_FOR_CALIBRATION = 150
MOST_TRIED = 17


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=OUTPUT, help="The file to write.")
@click.option("--resamples", type=click.IntRange(min=1), default=1000, help="Bootstrap draws for the intervals.")
def main(data: Path, out: Path, resamples: int) -> None:
    excerpts, clips, spoken = read_excerpts(data / "excerpts"), read_phoenix_clips(data), read_speech_times(data)
    filmed = {excerpt.recording for excerpt in excerpts}
    prior = fit_table_prior(data, without=filmed)
    for name, durations in {"How2Sign": prior.durations, **other_corpora(data)}.items():
        print(name, {key: round(value, 2) for key, value in asdict(durations).items()})
    corpora = (how2sign_runs(data, filmed), phoenix_runs(data))
    runs = [without_pictures(run) for runs in corpora for run in runs[:: len(runs) // RUNS_FOR_CALIBRATION]]
    prior = replace(prior, calibration=calibration_on(runs, prior))
    unconfirmed, weights = fit_unconfirmed(spoken, filmed, prior), fit_motion(excerpts, prior)

    held_out = {name: fit_motion([each for each in excerpts if each.recording != name], prior) for name in filmed}
    evidence = [evidence_of(excerpt, held_out[excerpt.recording]) for excerpt in excerpts]
    uncued, cued = [replace(each, cues=()) for each in excerpts], [at for at, e in enumerate(excerpts) if e.cues]
    settings = {
        "without_cues": (uncued, evidence),
        "with_cues": ([excerpts[at] for at in cued], [evidence[at] for at in cued]),
        "phoenix": (clips, [evidence_of(run, weights) for run in clips]),
    }
    tables = {
        name: {
            "baseline": baseline(videos),
            "no pictures": cut(videos, list(map(blank, videos)), prior, unconfirmed),
            "built-in": cut(videos, curves, prior, unconfirmed),
        }
        for name, (videos, curves) in settings.items()
    }
    tables["without_cues"]["built-in, SegOpt"] = [
        compare(video, list(map(Placement, segopt(curves, len(video.spans)))))
        for video, curves in zip(uncued, evidence, strict=True)
    ]
    tables["speech_times"] = {"baseline": baseline(spoken), "built-in": cross_validate(data, spoken, prior)}
    for name, rows in tables.items():
        print_table(name, rows, resamples)
    print_joins(excerpts, evidence)
    fitted = {
        "prior": asdict(prior),
        "unconfirmed": asdict(unconfirmed),
        "weights": asdict(weights),
        "accuracy": {name: asdict(summarise(rows["built-in"], rows["baseline"])) for name, rows in tables.items()},
    }
    rounded = json.loads(json.dumps(fitted), parse_float=lambda number: float(f"{float(number):.4g}"))
    out.write_text(json.dumps(rounded, indent=2) + "\n", encoding="utf-8")


def fit_motion(videos: Sequence[Video], prior: Prior) -> motion.MotionWeights:
    labelled = [Labelled(motion.motion_terms(video.measures), video.frames, video.spans) for video in videos]
    return fit_weights(labelled, how2sign_pauses(prior))


def how2sign_pauses(prior: Prior) -> Pauses:
    """Its own share of them, for fitting on its videos."""
    return replace(
        prior.between, short_share=prior.between.short_share / CAUTION, long_share=prior.between.long_share / CAUTION
    )


def evidence_of(video: Video, weights: motion.MotionWeights) -> Evidence:
    return motion.motion_evidence(video.measures, video.frames, weights)


def blank(video: Video) -> Evidence:
    return no_evidence(video.frames, TABLE_STRIDE)


def calibration_on(videos: Sequence[Video], prior: Prior) -> Calibration:
    judged = [
        (placement.confidence, placement.span.iou(span) >= 0.5)
        for video in videos
        for placement, span in zip(
            align(blank(video), video.texts, prior, cues=video.cues).placements, video.spans, strict=True
        )
        if placement
    ]
    return fit_calibration(*zip(*judged, strict=True))


def fit_unconfirmed(spoken: Sequence[Video], without: Collection[str], prior: Prior) -> Calibration:
    """On the right rate, since the doubt about a clock is counted apart."""
    return calibration_on([video.at_its_rate() for video in spoken if video.recording not in without], prior)


def cross_validate(data: Path, spoken: Sequence[Video], prior: Prior) -> Results:
    """Each half of the recordings is cut with the cue errors and the calibration of the other half."""
    recordings, results = sorted({video.recording for video in spoken}), []
    for half in (recordings[::2], recordings[1::2]):
        own = replace(prior, cues=fit_cue_errors(list(cue_errors(data, half))))
        videos = [video for video in spoken if video.recording in half]
        results += cut(videos, list(map(blank, videos)), own, fit_unconfirmed(spoken, half, own))
    return results


def cut(videos: Sequence[Video], evidence: Sequence[Evidence], prior: Prior, unconfirmed: Calibration) -> Results:
    return cut_with(videos, [[Source("motion", each, motion.DEFAULT_WEIGHT, prior)] for each in evidence], unconfirmed)


def cut_with(videos: Sequence[Video], sources: Sequence[Sequence[Source]], unconfirmed: Calibration) -> Results:
    """As `segment-corpus` does: trust is learnt from these videos, without their truth."""
    problems = [
        (own, video.texts, video.cues or [None] * len(video.texts)) for video, own in zip(videos, sources, strict=True)
    ]
    trust = Trust.learn([examine(*each, settings=at < MOST_TRIED, clocks=True) for at, each in enumerate(problems)])
    return [
        compare(video, judge(*problem, {}, trust, unconfirmed).placements)
        for video, problem in zip(videos, problems, strict=True)
    ]


def baseline(videos: Sequence[Video]) -> Results:
    spans = [video.cues or proportional_spans(video.texts, video.frames) for video in videos]
    return [compare(video, list(map(Placement, found))) for video, found in zip(videos, spans, strict=True)]


def compare(video: Video, placements: Sequence[Placement | None]) -> tuple[str, Comparison]:
    def timed(found: Sequence[Placement | None]) -> list[Timed]:
        return [
            Timed(text, to_seconds(each.span.start), to_seconds(each.span.end), each.confidence)
            for text, each in zip(video.texts, found, strict=False)  # SegOpt may find too few.
            if each
        ]

    return video.recording, Comparison(timed(placements), timed(list(map(Placement, video.spans))))


def summarise(results: Results, baseline: Results) -> Accuracy:
    ours, theirs = (score([comparison for _, comparison in each]) for each in (results, baseline))
    return Accuracy(
        len(results), ours.sentences, ours.mean_iou, ours.pair_accuracy_50, theirs.mean_iou, theirs.pair_accuracy_50
    )


def print_joins(excerpts: Sequence[Video], evidence: Sequence[Evidence]) -> None:
    """Shows whether the scorer lives on the jumps where footage is missing."""
    groups = defaultdict(list)
    for excerpt, curves in zip(excerpts, evidence, strict=True):
        scores, frames = curves.start + curves.end, np.arange(curves.steps + 1) * curves.stride
        edges = [edge for span in excerpt.spans for edge in (span.start, span.end)]
        groups["away from edges, anywhere"] += [s for s, f in zip(scores, frames, strict=True) if not _near(f, edges)]
        for join in excerpt.join_frames:
            if not _near(join, edges):
                groups["away from edges, at a join"].append(np.interp(join, frames, scores))
        for span in excerpt.spans[1:]:
            place = "near a join" if _near(span.start, excerpt.join_frames) else "away from joins"
            groups[f"true start, {place}"].append(np.interp(span.start, frames, scores))
    print("\nMean of start and end evidence, with its standard error:")
    for name, values in sorted(groups.items()):
        print(f"  {name}: {np.mean(values):.2f} ± {np.std(values) / len(values) ** 0.5:.2f} (n = {len(values)})")


def _near(frame: int, others: Sequence[int]) -> bool:
    return any(abs(frame - other) <= NEAR_FRAMES for other in others)


if __name__ == "__main__":
    main()
