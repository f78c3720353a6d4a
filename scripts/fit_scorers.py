"""Fits the weights of the motion scorer or the pose scorer on the excerpts.

    python scripts/fit_scorers.py motion DATA sslsdata/scorers/motion.json
    python scripts/fit_scorers.py poses DATA sslsdata/scorers/poses.json     # about 11 CPU minutes

Around each true gap, every way to end one sentence and start the next is a candidate, scored as the aligner scores
it. The weights make the true one likely. So start, end and pause share the credit, and nothing is counted twice.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sslsdata.alignment.labels import LabelScheme, step_labels
from sslsdata.alignment.prior import GAP_CAUTION, Pauses, default_prior, log_student
from sslsdata.corpus.captions.tables import read_table
from sslsdata.corpus.footage.fingerprints import small_size
from sslsdata.features.pose import pose_features
from sslsdata.features.pose_finder import reduced, track
from sslsdata.features.quick_poses import track_quickly
from sslsdata.records import Clip, File, Span
from sslsdata.scorers import motion
from sslsdata.scorers.poses import pose_terms
from sslsdata.video.read import read_frames
from sslsdata.video.timeline import load_timeline

REACH_STEPS = 60
LABEL_ERROR_STEPS = 1.5
PENALTIES = {"motion": 3.0, "poses": 16.0}
# Pause terms add up over a gap, so their weights are penalised as if the gap had this length.
TYPICAL_PAUSE_STEPS = 7


@dataclass(frozen=True)
class Labelled:
    terms: motion.Terms
    frames: int
    spans: Sequence[Span]


@dataclass(frozen=True)
class Side:
    """The candidates for one edge of each gap. `terms` is gaps by candidates by weights, and the rest have two axes."""

    terms: np.ndarray
    exists: np.ndarray
    is_true: np.ndarray


def fit_weights(videos: Sequence[Labelled], pauses: Pauses, penalty: float) -> motion.MotionWeights:
    sizes = [terms.shape[1] for terms in (videos[0].terms.start, videos[0].terms.end, videos[0].terms.pause)]
    ends, starts = _sides(videos)
    lengths = _pause_chances(pauses)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        everywhere, everywhere_gradient = _log_total(weights, ends, starts, lengths, lambda side: side.exists)
        true, true_gradient = _log_total(weights, ends, starts, lengths, lambda side: side.is_true)
        value = everywhere - true + penalty / 2 * weights @ weights
        return value, everywhere_gradient - true_gradient + penalty * weights

    fitted = minimize(loss, np.zeros(sum(sizes)), jac=True, method="L-BFGS-B").x
    start, end, pause = np.split(fitted, np.cumsum(sizes)[:-1])
    edges = motion.MotionWeights(tuple(start), tuple(end), tuple(pause / TYPICAL_PAUSE_STEPS), boundary=(0.0, 0.0, 0.0))
    return replace(edges, boundary=_fit_boundary(videos, edges))


def _sides(videos: Sequence[Labelled]) -> tuple[Side, Side]:
    """The ends and the starts. A pause's sum is a difference of running totals, so it folds into the two."""
    ends, starts = [], []
    for video in videos:
        start, end = video.terms.start, video.terms.end
        totals = np.pad(video.terms.pause.cumsum(axis=0), ((1, 0), (0, 0))) / TYPICAL_PAUSE_STEPS
        sides = (ends, np.hstack([0 * start, end, -totals])), (starts, np.hstack([start, 0 * end, totals]))
        for earlier, later in pairwise(video.spans):
            edges = np.array([earlier.end, later.start]) / motion.FRAME_STEP
            centre = round(edges.mean())
            positions = centre + np.arange(-REACH_STEPS, REACH_STEPS + 1)
            exists = (positions >= 0) & (positions < len(totals))
            for (found, terms), edge in zip(sides, edges, strict=True):
                is_true = exists * np.exp(log_student((positions - edge) / LABEL_ERROR_STEPS))
                found.append((terms.take(positions, axis=0, mode="clip") - terms[centre], exists, is_true))
    return Side(*map(np.array, zip(*ends, strict=True))), Side(*map(np.array, zip(*starts, strict=True)))


def _pause_chances(pauses: Pauses) -> np.ndarray:
    """The prior chance of a pause from each candidate end (rows) to each candidate start (columns)."""
    steps = np.arange(2 * REACH_STEPS + 1)
    frames = (steps + 0.5) * motion.FRAME_STEP
    longer = pauses.short_share * np.exp(-frames / pauses.short_frames)
    longer += pauses.long_share * np.exp(-frames / pauses.long_frames)
    return np.triu(np.diff(1 - longer, prepend=0.0)[np.abs(steps - steps[:, None])])


def _log_total(
    weights: np.ndarray, ends: Side, starts: Side, lengths: np.ndarray, counts: Callable[[Side], np.ndarray]
) -> tuple[float, np.ndarray]:
    """The log of the total score of the candidates that count, summed over gaps, and its gradient."""
    end, start = (np.exp(side.terms @ weights) * counts(side) for side in (ends, starts))
    by_end, by_start = end * (start @ lengths.T), start * (end @ lengths)
    totals = by_end.sum(axis=1, keepdims=True)
    gradient = np.tensordot(by_end / totals, ends.terms) + np.tensordot(by_start / totals, starts.terms)
    return float(np.log(totals).sum()), gradient


def _fit_boundary(videos: Sequence[Labelled], weights: motion.MotionWeights) -> tuple[float, ...]:
    """Logistic regression on the labels that SegOpt expects."""
    terms = np.concatenate(
        [motion.boundary_terms(motion.linear_evidence(video.terms, video.frames, weights)) for video in videos]
    )
    labels = np.concatenate([step_labels(v.spans, v.frames, LabelScheme(), motion.FRAME_STEP) for v in videos])

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = terms @ line
        return np.sum(np.logaddexp(0, log_odds) - labels * log_odds), (expit(log_odds) - labels) @ terms

    return tuple(minimize(loss, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B").x)


def terms_of(kind: str, clips: tuple[Clip, ...]) -> list[motion.Terms]:
    """The pose scorer must suit both trackers, so it learns from each."""
    if kind == "motion":
        frames = read_frames(clips, size=small_size, pixel_format="gray", every=motion.FRAME_STEP)
        return [motion.motion_terms(motion.measure_motion(frames))]
    frames = list(read_frames(clips, size=reduced, pixel_format="rgb24", every=motion.FRAME_STEP))
    return [
        pose_terms(pose_features(np.array(list(each(frames))), motion.FRAME_STEP)) for each in (track, track_quickly)
    ]


def main(kind: str, data: Path, out: Path) -> None:
    spans, videos = defaultdict(list), []
    for row in read_table(data / "excerpts/truth.tsv", required={"video": [], "start": [], "end": []}):
        spans[row["video"]].append(Span.from_seconds(row.seconds("start"), row.seconds("end")))
    for name, own in spans.items():
        frames = load_timeline(path := data / f"excerpts/videos/{name}.mp4").frames
        videos += [
            Labelled(each, frames, own) for each in terms_of(kind, (Clip(name, Span(0, frames), File(path, "")),))
        ]
    # The default prior expects fewer pauses than these signers make.
    usual = default_prior().between
    pauses = replace(usual, short_share=usual.short_share / GAP_CAUTION, long_share=usual.long_share / GAP_CAUTION)
    fitted = asdict(fit_weights(videos, pauses, PENALTIES[kind]))
    out.write_text(json.dumps({name: np.round(each, 4).tolist() for name, each in fitted.items()}, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
