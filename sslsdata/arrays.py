"""`sslsdata.align`: the aligner on arrays, with no workspace, video or torch."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sslsdata.alignment.arrays import array_evidence, array_source, checked_arrays
from sslsdata.alignment.confidence import cut_video
from sslsdata.alignment.evidence import Source, no_evidence
from sslsdata.alignment.placement import require_room
from sslsdata.alignment.weights import Trial, Trust, learn_weights
from sslsdata.errors import BadFileError, SslsdataError
from sslsdata.records import MAX_SENTENCES_PER_VIDEO, MAX_VIDEO_HOURS, Span, to_frames, to_seconds


class InputError(SslsdataError, ValueError):
    """`align` was given something that it cannot use."""


def align(
    texts: Iterable[str],
    seconds: float,
    cues: Iterable[tuple[float, float] | None] | None = None,
    similarity: ArrayLike | None = None,
    boundaries: ArrayLike | None = None,
) -> pd.DataFrame:
    """Find where each sentence is signed in a video.

    Args:
        texts: the sentences, in the order in which they are signed.
        seconds: the length of the video.
        cues: a (start, end) in seconds, or None, for each sentence. They are hints, and may be late or drift.
        similarity: sentences by steps, high where a step shows a sentence.
        boundaries: one value for each step, high between two sentences.

    The steps of each array divide the video evenly, at any rate. Its scale does not matter: how much it counts is
    found from how well it tells each sentence from its neighbours, and a useless one gets no weight.

    Returns:
        A row for each sentence, with `start` and `end` in seconds, and `confidence`: the probability of an IoU of 0.5
        or more with the true span. All are NaN for a sentence that is not placed. `attrs` has the `weights` of the
        arrays, and the `verdict` on the cues.

    Raises:
        SslsdataError: for wrong shapes, NaN or empty input. It is also a ValueError.
    """
    sentences = _listed(texts)
    if not 0 < len(sentences) <= MAX_SENTENCES_PER_VIDEO or not all(isinstance(text, str) for text in sentences):
        raise InputError(f"texts must be a list of 1 to {MAX_SENTENCES_PER_VIDEO:,} strings.")
    if not isinstance(seconds, Real) or not 0 < float(seconds) <= MAX_VIDEO_HOURS * 3600:
        raise InputError(f"seconds is {seconds!r}, but must be a number above 0, and at most {MAX_VIDEO_HOURS} hours.")
    frames = max(to_frames(seconds), 1)
    spans = [None] * len(sentences) if cues is None else list(map(_cue, _listed(cues)))
    if len(spans) != len(sentences):
        raise InputError(f"There are {len(spans)} cues for {len(sentences)} texts. Give None for a text that has none.")
    given = {name: each for name, each in (("similarity", similarity), ("boundaries", boundaries)) if each is not None}
    try:
        require_room(sentences, frames, spans)
        checked = {name: checked_arrays(name, given, len(sentences)) for name in given}
    except (BadFileError, SslsdataError) as error:
        raise InputError(f"{error}.") from None
    sources = [array_source(name, array_evidence(name, arrays, frames)) for name, arrays in checked.items()]
    trust = learn_weights([Trial(sources, sentences, spans)]) if sources else Trust()
    cut = cut_video(sources or [Source("", no_evidence(frames), is_builtin=True)], sentences, spans, trust)
    rows = [
        (to_seconds(each.span.start), min(to_seconds(each.span.end), seconds), each.confidence)
        if each
        else (np.nan,) * 3
        for each in cut.placements
    ]
    table = pd.DataFrame(rows, columns=["start", "end", "confidence"], dtype=float)
    table.attrs = {"weights": trust.weights, "verdict": cut.verdict and cut.verdict.state}
    return table


def _listed(values: Any) -> list[Any]:
    """A table gives its rows, and a string nothing."""
    values = values.to_numpy() if isinstance(values, pd.DataFrame) else values
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []


def _cue(cue: Any) -> Span | None:
    try:
        if np.all(pd.isna(np.asarray(cue))):
            return None
        start, end = map(float, cue)
    except (TypeError, ValueError):
        start = end = math.nan
    if not -MAX_VIDEO_HOURS * 3600 < start <= end < 2 * MAX_VIDEO_HOURS * 3600:
        raise InputError(f"The cue {cue!r} must be None, or a start and a later end in seconds, without NaN.")
    return Span(to_frames(start), max(to_frames(end), to_frames(start) + 1))
