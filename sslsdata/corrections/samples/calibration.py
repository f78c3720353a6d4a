"""Fits the aligner's confidences to what reviewers found. It reads only raw ones, so it never builds on itself."""

from collections.abc import Sequence

import numpy as np

from sslsdata.corrections.log import read_corrections
from sslsdata.corrections.samples.answers import answers_to
from sslsdata.corrections.samples.draw import caption_keys
from sslsdata.corrections.samples.storage import read_samples
from sslsdata.records import Piece
from sslsdata.segmentation.corpus_calibration import CorpusCalibration, log_odds
from sslsdata.store.workspace import Workspace

FEWEST_ANSWERS = 50
# How far slope and level are expected to lie from those that change nothing. This keeps a small sample modest.
_PRIOR_SPREADS = np.array([0.5, 1.5])
# A flat or falling line would lose the order of the pairs.
_LEAST_SLOPE = 0.1


def calibration_for(workspace: Workspace, pieces: Sequence[Piece], method: str) -> CorpusCalibration | None:
    """From all samples that were drawn from a cut by this method, and whose sentences the corpus still holds."""
    if not (samples := [sample for sample in read_samples(workspace) if sample.method == method]):
        return None
    log, present = read_corrections(workspace), set(caption_keys(pieces).values())
    judged = {
        answer.pair.id: (answer.pair.raw_confidence, answer.rightness, sample.floor)
        for sample in samples
        for answer in answers_to(sample, log)
        if answer.pair.raw_confidence is not None and answer.pair.caption_key in present
    }
    if len(judged) < FEWEST_ANSWERS:
        return None
    confidences, rightness, floors = np.array(list(judged.values())).T
    return fit_calibration(confidences, rightness, float(floors.min()))


def fit_calibration(confidences: np.ndarray, rightness: np.ndarray, floor: float) -> CorpusCalibration:
    from scipy.optimize import minimize
    from scipy.special import expit

    odds = log_odds(confidences)
    centre = odds.mean()
    terms, unchanged = np.stack([odds - centre, np.ones_like(odds)], axis=1), np.array([1.0, centre])

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        scores, strayed = terms @ line, (line - unchanged) / _PRIOR_SPREADS
        value = np.sum(np.logaddexp(0, scores) - rightness * scores) + strayed @ strayed / 2
        return value, terms.T @ (expit(scores) - rightness) + strayed / _PRIOR_SPREADS

    slope, level = minimize(loss, unchanged, jac=True, bounds=[(_LEAST_SLOPE, None), (None, None)]).x
    return CorpusCalibration(float(slope), float(level - slope * centre), floor, len(odds))
