"""What the ends of a video say about its cues: captions tend to begin and end where the signing does."""

import numpy as np

from sslsdata.records import FRAMES_PER_SECOND
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.prior import log_student

_STUDENT_AREA = 2.634
_FLUSH_FRAMES = 1.0 * FRAMES_PER_SECOND
_FLUSH_SPREAD_FRAMES = 2.5 * FRAMES_PER_SECOND
# Shares of the video. Learnt band by band, so that partial captions of a like length do not pass for a wrong rate.
_UNCAPTIONED_BANDS = np.array([0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1])
_LONGEST_OVERRUN_FRAMES = 3600 * FRAMES_PER_SECOND


class Ends:
    """Densities per frame for where the first sentence starts and the last one ends, a row for each kind of end.

    The kinds are flush with the signing, short of it by each band, and beyond it. A still picture is no signing.
    """

    def __init__(self, evidence: Evidence) -> None:
        moving = np.flatnonzero(~evidence.is_still)
        first, last = (moving[0], moving[-1] + 1) if len(moving) else (0, evidence.steps)
        self.first, self.last = first * evidence.stride, min(last * evidence.stride, evidence.frames)

    def before(self, frames: np.ndarray) -> np.ndarray:
        return self._densities(frames - self.first)

    def after(self, frames: np.ndarray) -> np.ndarray:
        return self._densities(self.last - frames)

    def _densities(self, left_over: np.ndarray) -> np.ndarray:
        flush = np.exp(log_student((left_over - _FLUSH_FRAMES) / _FLUSH_SPREAD_FRAMES))
        edges = _UNCAPTIONED_BANDS[:, None] * (self.last - self.first) + _FLUSH_SPREAD_FRAMES
        below = 0.5 + 0.5 * np.tanh((edges - left_over) / _FLUSH_SPREAD_FRAMES)
        # An overrun is as likely to be of seconds as of minutes.
        octaves = np.log(_LONGEST_OVERRUN_FRAMES / _FLUSH_SPREAD_FRAMES)
        beyond = (left_over < 0) / (np.abs(left_over) + _FLUSH_SPREAD_FRAMES) / octaves
        bands = np.diff(below, axis=0) / np.diff(edges, axis=0)
        return np.vstack([flush / _STUDENT_AREA / _FLUSH_SPREAD_FRAMES, bands, beyond]) + 1e-30
