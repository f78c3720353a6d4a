"""Fits the default prior on annotation tables. No picture is read here."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import astuple, dataclass
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from sslsdata.captions.tables import read_table
from sslsdata.records import FRAMES_PER_SECOND, Span
from sslsdata.segmentation.prior import (
    MEDIAN_ABSOLUTE_DEVIATION,
    CueErrors,
    Durations,
    Prior,
    TimedText,
    fit_durations,
    fit_pauses,
)

# In about half of How2Sign's videos the signing runs at 4/3 of the listed speech times.
CLOCK_RATIOS = (1, 4 / 3)
FEWEST_CUES = 5


@dataclass(frozen=True)
class Line:
    """A row of a How2Sign table. `number` is the sentence's position in the transcript."""

    name: str
    video: str
    number: int
    text: str
    span: Span


def fit_table_prior(data: Path, *, without: Collection[str]) -> Prior:
    """Durations and pauses from How2Sign train, and cue errors from val, leaving out the recordings in `without`."""
    lines = read_how2sign(data / "how2sign/how2sign_realigned_train.csv", without)
    runs = list(unbroken_runs(lines))
    # A gap in which a row is missing is no pause. The tables do not say when a video ends, so lead-ins stand for both.
    between = [later.span.start - earlier.span.end for run in runs for earlier, later in pairwise(run)]
    lead_ins = [line.span.start for line in lines if line.number == 0]
    return Prior(
        durations=fit_durations([_timed_text(list(video)) for _, video in groupby(lines, lambda line: line.video)]),
        between=fit_pauses(between, Prior().between),
        outer=fit_pauses(lead_ins, Prior().outer),
        cues=fit_cue_errors(list(cue_errors(data, without))),
    )


def read_how2sign(path: Path, without: Collection[str]) -> list[Line]:
    columns = {"name": ["SENTENCE_NAME"], "video": ["VIDEO_NAME"], "id": ["SENTENCE_ID"], "text": ["SENTENCE"]}
    rows = read_table(path, required=columns | {"start": ["START_REALIGNED"], "end": ["END_REALIGNED"]})
    lines = []
    for row in rows:
        recording, _, number = row["id"].rpartition("_")
        span = Span.from_seconds(row.seconds("start"), row.seconds("end"))
        if recording not in without and span.length > 0:
            lines.append(Line(row["name"], row["video"], int(number), row["text"], span))
    return sorted(lines, key=lambda line: (line.video, line.number))


def unbroken_runs(lines: list[Line]) -> Iterator[list[Line]]:
    """Stretches in which each sentence follows the last in both the transcript and the video."""
    run = lines[:1]
    for earlier, later in pairwise(lines):
        is_next = (later.video, later.number) == (earlier.video, earlier.number + 1)
        if not is_next or later.span.start < earlier.span.end - FRAMES_PER_SECOND // 2:
            yield run
            run = []
        run.append(later)
    yield run


def cue_errors(data: Path, without: Collection[str]) -> Iterator[np.ndarray]:
    """For each run of realigned sentences, the frames by which their starts and ends follow those of the speech."""
    speech = {line.name: line.span for line in read_how2sign(data / "how2sign/how2sign_val.csv", without)}
    lines = read_how2sign(data / "how2sign/how2sign_realigned_val.csv", without)
    for run in unbroken_runs([line for line in lines if speech.get(line.name, line.span) != line.span]):
        if len(run) >= FEWEST_CUES:
            signed = np.array([astuple(line.span) for line in run])
            spoken = np.array([astuple(speech[line.name]) for line in run])
            yield min((signed - ratio * spoken for ratio in CLOCK_RATIOS), key=np.std)


def fit_cue_errors(runs: list[np.ndarray]) -> CueErrors:
    """The spreads about each run's lag.

    One sentence's end and the next one's start share most of their error, and the aligner counts both, so the
    spreads are widened to match. The length of a cue is already told by its two edges. The lag keeps its wide default,
    since live interpreters lag further behind than the signers of a studio corpus.
    """
    strays = [errors - np.median(errors) for errors in runs]
    ends, next_starts = np.concatenate([np.stack([each[:-1, 1], each[1:, 0]], axis=1) for each in strays]).T
    widening = np.sqrt(1 + spearmanr(ends, next_starts).statistic)
    start, end = widening * np.median(np.abs(np.concatenate(strays)), axis=0) / MEDIAN_ABSOLUTE_DEVIATION
    return CueErrors(start_spread_frames=float(start), end_spread_frames=float(end))


def other_corpora(data: Path) -> dict[str, Durations]:
    """The same fit on corpora that the prior does not use, to show whether its shape is general."""
    openasl, phoenix = defaultdict(list), defaultdict(list)
    columns = {"yid": [], "start": [], "end": [], "text": ["raw-text"]}
    for row in read_table(data / "openasl/openasl-slice.tsv", required=columns):
        openasl[row["yid"]].append((row["text"], Span.from_seconds(row.seconds("start"), row.seconds("end"))))
    counts = read_table(data / "phoenix2014t/frames_and_alignments.tsv", required={"name": [], "num_frames": []})
    frames = {row["name"]: int(row["num_frames"]) for row in counts}
    table = data / "phoenix2014t/PHOENIX-2014-T.train.corpus.csv"
    for row in read_table(table, required={"name": [], "translation": []}):
        phoenix[row["name"].rpartition("-")[0]].append((row["translation"], Span(0, frames[row["name"]])))
    return {
        name: fit_durations([TimedText(*zip(*video, strict=True), frames=0) for video in videos.values()])
        for name, videos in (("OpenASL", openasl), ("PHOENIX", phoenix))
    }


def _timed_text(lines: list[Line]) -> TimedText:
    return TimedText([line.text for line in lines], [line.span for line in lines], lines[-1].span.end)
