"""Fits the default prior on the tables of How2Sign and PHOENIX-2014T, without the recordings of the excerpts.

python scripts/fit_prior.py DATA sslsdata/alignment/prior.json
"""

import json
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from sslsdata.alignment.aligner import align
from sslsdata.alignment.calibration import Calibration, fit_calibration
from sslsdata.alignment.evidence import no_evidence
from sslsdata.alignment.prior import (
    GAP_CAUTION,
    MEDIAN_ABSOLUTE_DEVIATION,
    CueErrors,
    Durations,
    Pauses,
    Prior,
    TimedText,
    fit_durations,
    fit_pauses,
    text_lengths,
)
from sslsdata.corpus.captions.tables import read_table
from sslsdata.records import FRAMES_PER_SECOND, Span

# In about half of How2Sign's videos the signing runs at 4/3 of the listed speech times.
CLOCK_RATIOS = (1, 4 / 3)
FEWEST_CUES = 5
RUNS_FOR_CALIBRATION = 150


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
    durations = fit_durations([_timed_text(list(video)) for _, video in groupby(lines, lambda line: line.video)])
    corpora = [how2sign_runs(data, without), phoenix_runs(data)]
    return Prior(
        durations=replace(durations, slack_exponent=fit_slack_exponent(corpora, durations)),
        between=_rarer(fit_pauses(between, Prior().between)),
        outer=_rarer(fit_pauses(lead_ins, Prior().outer)),
        cues=fit_cue_errors(list(cue_errors(data, without))),
        unsigned=GAP_CAUTION * Prior.unsigned,
        uncaptioned=GAP_CAUTION * Prior.uncaptioned,
    )


def _rarer(pauses: Pauses) -> Pauses:
    return replace(pauses, short_share=GAP_CAUTION * pauses.short_share, long_share=GAP_CAUTION * pauses.long_share)


def how2sign_runs(data: Path, without: Collection[str]) -> list[TimedText]:
    """Unbroken runs of the train split, each as a video that starts with its first sentence."""
    runs = unbroken_runs(read_how2sign(data / "how2sign/how2sign_realigned_train.csv", without))
    moved = ([replace(line, span=line.span.shifted(-run[0].span.start)) for line in run] for run in runs)
    return [_timed_text(run) for run in moved if len(run) >= FEWEST_CUES]


def phoenix_runs(data: Path) -> list[TimedText]:
    """Consecutive clips of the train split, without the broadcasts of which `data` holds video."""
    filmed = {path.stem.rpartition("-")[0] for path in (data / "phoenix2014t/videos").glob("*.mp4")}
    counts = read_table(data / "phoenix2014t/frames_and_alignments.tsv", required={"name": [], "num_frames": []})
    frames = {row["name"]: int(row["num_frames"]) for row in counts}
    table = read_table(data / "phoenix2014t/PHOENIX-2014-T.train.corpus.csv", required={"name": [], "translation": []})
    texts, runs = {row["name"]: row["translation"] for row in table}, []
    for names in consecutive(name for name in texts if name.rpartition("-")[0] not in filmed):
        edges = np.cumsum([0, *(frames[name] for name in names)]).tolist()
        runs.append(TimedText([texts[name] for name in names], list(map(Span, edges, edges[1:])), edges[-1]))
    return runs


def consecutive(names: Iterable[str]) -> Iterator[list[str]]:
    """PHOENIX's clips, in runs of consecutive numbers."""
    ranked = sorted((name.rpartition("-")[0], int(name.rpartition("-")[2])) for name in names)
    for _, run in groupby(enumerate(ranked), lambda pair: (pair[1][0], pair[1][1] - pair[0])):
        yield [f"{broadcast}-{number}" for _, (broadcast, number) in run]


def fit_slack_exponent(corpora: Sequence[Sequence[TimedText]], durations: Durations) -> float:
    """How the noise of durations grows with a video's pace. Each corpus counts alike, whatever its size."""
    log_paces, log_deviations, weights = [], [], []
    for videos in corpora:
        usable = [video for video in videos if len(video.spans) >= FEWEST_CUES]
        for video in usable:
            lengths, frames = text_lengths(video.texts), np.diff([span.start for span in video.spans] + [video.frames])
            expected = durations.expected_frames(lengths)
            residuals = np.log(frames.clip(1) / expected)
            log_paces.append(np.log(frames.sum() / expected.sum()))
            log_deviations.append(np.log(np.std(residuals / durations.spreads(lengths), ddof=1)))
            weights.append(len(usable) ** -0.5)
    return float(np.polyfit(log_paces, log_deviations, 1, w=weights)[0])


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
    """The usual lag, the spread of the runs' lags, and the spreads about each run's own.

    One sentence's end and the next one's start share most of their error, and the aligner counts both, so the
    spreads are widened to match. The length of a cue is already told by its two edges.
    """
    strays = [errors - np.median(errors) for errors in runs]
    ends, next_starts = np.concatenate([np.stack([each[:-1, 1], each[1:, 0]], axis=1) for each in strays]).T
    widening = np.sqrt(1 + spearmanr(ends, next_starts).statistic)
    start, end = widening * np.median(np.abs(np.concatenate(strays)), axis=0) / MEDIAN_ABSOLUTE_DEVIATION
    lags = np.array([np.median(errors) for errors in runs])
    lag_spread = np.median(np.abs(lags - np.median(lags))) / MEDIAN_ABSOLUTE_DEVIATION
    return CueErrors(float(start), float(end), float(lag_spread), float(np.median(np.concatenate(runs))))


def _timed_text(lines: list[Line]) -> TimedText:
    return TimedText([line.text for line in lines], [line.span for line in lines], lines[-1].span.end)


def calibration_on(videos: Iterable[TimedText], prior: Prior) -> Calibration:
    """From aligning without any evidence."""
    judged = [
        (each.confidence, each.span.iou(true) >= 0.5)
        for video in videos
        for each, true in zip(align(no_evidence(video.frames), video.texts, prior).placements, video.spans, strict=True)
        if each
    ]
    return replace(fit_calibration(*zip(*judged, strict=True)), answers=0)


def main(data: Path, out: Path) -> None:
    filmed = {path.name[:11] for path in (data / "excerpts/videos").glob("*.mp4")}
    prior, corpora = fit_table_prior(data, without=filmed), (how2sign_runs(data, filmed), phoenix_runs(data))
    runs = [run for runs in corpora for run in runs[:: len(runs) // RUNS_FOR_CALIBRATION]]
    prior = replace(prior, calibration=calibration_on(runs, prior))
    rounded = json.loads(json.dumps(asdict(prior)), parse_float=lambda number: float(f"{float(number):.4g}"))
    out.write_text(json.dumps(rounded, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
