"""Fits the built-in scorer and the default prior, prints their cross-validated accuracy, and writes builtin.json.

    python scripts/fit_builtin.py DATA

DATA holds the folders that docs/data.md lists.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import click
import numpy as np
from fit_builtin_intervals import Results, print_table
from fit_builtin_tables import fit_table_prior, other_corpora
from fit_builtin_weights import Labelled, fit_weights

from sslsdata.captions.read import read_captions
from sslsdata.captions.tables import read_table
from sslsdata.records import Clip, File, Span, to_frames, to_seconds
from sslsdata.segmentation import motion
from sslsdata.segmentation.aligner import align
from sslsdata.segmentation.builtin import Accuracy
from sslsdata.segmentation.evidence import Evidence, no_evidence
from sslsdata.segmentation.metrics import Comparison, Timed, iou, match_sentences, score
from sslsdata.segmentation.placement import Placement
from sslsdata.segmentation.prior import Calibration, Prior, fit_calibration
from sslsdata.segmentation.proportional import proportional_spans
from sslsdata.segmentation.segopt import segopt
from sslsdata.video.probe import probe
from sslsdata.video.read import read_frames

OUTPUT = Path(__file__).resolve().parents[1] / "sslsdata/segmentation/builtin.json"
SETTINGS = ("without_cues", "with_cues")
RECORDING_CHARACTERS = 11
NEAR_FRAMES = 12


@dataclass(frozen=True)
class Excerpt:
    recording: str
    video: Labelled
    truth: Sequence[Timed]
    cues: Sequence[Span]
    join_frames: Sequence[int]

    @property
    def texts(self) -> list[str]:
        return [true.text for true in self.truth]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=OUTPUT, help="The file to write.")
@click.option("--resamples", type=click.IntRange(min=1), default=1000, help="Bootstrap draws for the intervals.")
def main(data: Path, out: Path, resamples: int) -> None:
    excerpts = read_excerpts(data / "excerpts")
    prior = fit_table_prior(data, without={excerpt.recording for excerpt in excerpts})
    for name, durations in {"How2Sign": prior.durations, **other_corpora(data)}.items():
        print(name, {key: round(value, 2) for key, value in asdict(durations).items()})
    evidence = held_out_evidence(excerpts, prior)
    raw = {setting: decode(excerpts, evidence, prior, setting) for setting in SETTINGS}
    pooled = [result for results in raw.values() for result in results]
    blank = [no_evidence(excerpt.video.frames, motion.FRAME_STEP) for excerpt in excerpts]
    accuracy = {}
    for setting in SETTINGS:
        baseline, results = blind(excerpts, setting), calibrate_held_out(raw[setting], pooled)
        rows = {"baseline": baseline, "prior alone": decode(excerpts, blank, prior, setting), "built-in": results}
        if setting == "without_cues":
            rows["built-in, SegOpt"] = [
                compare(excerpt, [Placement(span) for span in segopt(curve, len(excerpt.truth))])
                for excerpt, curve in zip(excerpts, evidence, strict=True)
            ]
        print_table(setting, rows, resamples)
        accuracy[setting] = asdict(summarise(results, baseline))
    print_joins(excerpts, evidence)
    prior = replace(prior, calibration=calibration_of(pooled))
    print_as_one_video(excerpts, evidence, prior)
    fitted = {
        "prior": asdict(prior),
        "weights": asdict(fit_weights([excerpt.video for excerpt in excerpts], prior.between)),
        "accuracy": accuracy,
    }
    rounded = json.loads(json.dumps(fitted), parse_float=lambda number: float(f"{float(number):.4g}"))
    out.write_text(json.dumps(rounded, indent=2) + "\n", encoding="utf-8")


def read_excerpts(folder: Path) -> list[Excerpt]:
    truths, joins = defaultdict(list), defaultdict(list)
    for row in read_table(folder / "truth.tsv", required={"video": [], "start": [], "end": [], "text": []}):
        truths[row["video"]].append(Timed(row["text"], row.seconds("start"), row.seconds("end")))
    for row in read_table(folder / "joins.tsv", required={"video": [], "time": []}):
        joins[row["video"]].append(to_frames(row.seconds("time")))
    excerpts = []
    for name, truth in truths.items():
        path, captions = folder / f"videos/{name}.mp4", folder / f"speech-timed/{name}.vtt"
        frames = probe(path).frames
        clip = Clip(name, Span(0, frames), File(path, digest=""))
        pictures = read_frames([clip], size=motion.frame_size, pixel_format="gray", every=motion.FRAME_STEP)
        video = Labelled(motion.measure_motion(pictures), frames, [Span.from_seconds(t.start, t.end) for t in truth])
        cues = read_captions(captions, keep_cues=True) if captions.exists() else []
        spans = [Span.from_seconds(*cue.seconds) for cue in cues]
        excerpts.append(Excerpt(name[:RECORDING_CHARACTERS], video, truth, spans, joins[name]))
    return excerpts


def held_out_evidence(excerpts: Sequence[Excerpt], prior: Prior) -> list[Evidence]:
    """Each excerpt's evidence, with weights that were fitted without its recording."""
    weights = {
        recording: fit_weights([other.video for other in excerpts if other.recording != recording], prior.between)
        for recording in {excerpt.recording for excerpt in excerpts}
    }
    return [motion.motion_evidence(e.video.measures, e.video.frames, weights[e.recording]) for e in excerpts]


def decode(excerpts: Sequence[Excerpt], evidence: Sequence[Evidence], prior: Prior, setting: str) -> Results:
    is_cued = setting == "with_cues"
    return [
        compare(excerpt, align(curves, excerpt.texts, prior, cues=excerpt.cues if is_cued else ()).placements)
        for excerpt, curves in zip(excerpts, evidence, strict=True)
        if excerpt.cues or not is_cued
    ]


def blind(excerpts: Sequence[Excerpt], setting: str) -> Results:
    spans = [e.cues if setting == "with_cues" else proportional_spans(e.texts, e.video.frames) for e in excerpts]
    return [compare(e, list(map(Placement, found))) for e, found in zip(excerpts, spans, strict=True) if found]


def compare(excerpt: Excerpt, placements: Sequence[Placement | None]) -> tuple[str, Comparison]:
    predicted = [
        Timed(text, to_seconds(found.span.start), to_seconds(found.span.end), found.confidence)
        for text, found in zip(excerpt.texts, placements, strict=False)  # SegOpt may find too few.
        if found
    ]
    return excerpt.recording, Comparison(predicted, excerpt.truth)


def calibration_of(results: Results) -> Calibration:
    judged = [
        (comparison.predicted[position].confidence, iou(comparison.predicted[position], comparison.truth[row]) >= 0.5)
        for _, comparison in results
        for position, row in match_sentences(comparison).items()
    ]
    return fit_calibration(*zip(*judged, strict=True))


def calibrate_held_out(results: Results, pooled: Results) -> Results:
    calibrated = []
    for recording, comparison in results:
        line = calibration_of([result for result in pooled if result[0] != recording])
        predicted = [replace(pair, confidence=line.apply(pair.confidence)) for pair in comparison.predicted]
        calibrated.append((recording, replace(comparison, predicted=predicted)))
    return calibrated


def summarise(results: Results, baseline: Results) -> Accuracy:
    ours, theirs = (score([comparison for _, comparison in each]) for each in (results, baseline))
    return Accuracy(
        len(results), ours.sentences, ours.mean_iou, ours.pair_accuracy_50, theirs.mean_iou, theirs.pair_accuracy_50
    )


def print_joins(excerpts: Sequence[Excerpt], evidence: Sequence[Evidence]) -> None:
    """Shows whether the scorer lives on the jumps where footage is missing."""
    groups = defaultdict(list)
    for excerpt, curves in zip(excerpts, evidence, strict=True):
        scores, frames = curves.start + curves.end, np.arange(curves.steps + 1) * curves.stride
        edges = [edge for span in excerpt.video.spans for edge in (span.start, span.end)]
        groups["away from edges, anywhere"] += [s for s, f in zip(scores, frames, strict=True) if not _near(f, edges)]
        for join in excerpt.join_frames:
            if not _near(join, edges):
                groups["away from edges, at a join"].append(np.interp(join, frames, scores))
        for span in excerpt.video.spans[1:]:
            place = "near a join" if _near(span.start, excerpt.join_frames) else "away from joins"
            groups[f"true start, {place}"].append(np.interp(span.start, frames, scores))
    print("\nMean of start and end evidence, with its standard error:")
    for name, values in sorted(groups.items()):
        print(f"  {name}: {np.mean(values):.2f} ± {np.std(values) / len(values) ** 0.5:.2f} (n = {len(values)})")


def print_as_one_video(excerpts: Sequence[Excerpt], evidence: Sequence[Evidence], prior: Prior) -> None:
    """Without cues only the two ends of a video hold its sentences in place, so length matters."""
    steps, truth = 0, []
    for excerpt, curves in zip(excerpts, evidence, strict=True):
        offset, steps = to_seconds(steps * curves.stride), steps + curves.steps
        truth += [Timed(true.text, true.start + offset, true.end + offset) for true in excerpt.truth]
    joined = replace(
        no_evidence(steps * motion.FRAME_STEP, motion.FRAME_STEP),
        start=np.concatenate([*(curves.start[:-1] for curves in evidence), [0.0]]),
        end=np.concatenate([[0.0], *(curves.end[1:] for curves in evidence)]),
        pause=np.concatenate([curves.pause for curves in evidence]),
    )
    whole = [Excerpt("all", Labelled(np.zeros(0), joined.frames, []), truth, [], [])]
    rows = {"baseline": blind(whole, "without_cues"), "built-in": decode(whole, [joined], prior, "without_cues")}
    print_table("as one video", rows, resamples=0)


def _near(frame: int, others: Sequence[int]) -> bool:
    return any(abs(frame - other) <= NEAR_FRAMES for other in others)


if __name__ == "__main__":
    main()
