"""The time and disk space that a long run will take, from trying the work on a few short stretches of it."""

import shutil
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rich.filesize import decimal

from sslsdata.evidence.motion import BuiltinScorer
from sslsdata.evidence.stored import Scores
from sslsdata.outcome import counted
from sslsdata.progress import rough_duration
from sslsdata.records import FRAMES_PER_SECOND, Clip, Piece, Span, clips_within, to_seconds
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Seat, Workers, usable_cores
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.store.cache import Cache
from sslsdata.store.workspace import Workspace
from sslsdata.video.cut import cut_clips
from sslsdata.video.read import clip_timeline
from sslsdata.video.size import PictureSize
from sslsdata.video.timeline import UNITS_PER_TICK

# For less video than this, the trial would be a noticeable share of the work.
LONG_RUN_FRAMES = 30 * 60 * FRAMES_PER_SECOND
_TRIALS = 8
# About a sentence, so that a trial's clip spends the usual share of its bytes on its first picture.
_TRIAL_FRAMES = 6 * FRAMES_PER_SECOND

Stretch = tuple[Piece, Span]
# Does the work on one clip of a piece, and gives the bytes that it would store.
Work = Callable[[Piece, Clip], int]


def forecast_run(scores: Scores, pieces: Sequence[Piece], options: SegmentOptions, workers: Workers) -> None:
    """Before the videos are scored. Their pairs are not known yet, so clips are reckoned for all of their length."""
    cache = Cache(scores.workspace, "scores")
    for scorer in (each for each in scores.scorers if isinstance(each, BuiltinScorer)):
        new = [piece for piece in pieces if piece.has_video and not cache.has_evidence(scorer.key(piece, None))]
        stretches = [(piece, Span(0, piece.frames)) for piece in new]
        _say(scores.workspace, "Scoring {} of video will take about", partial(_score, scorer), stretches, workers)
        if options.clips:
            work = partial(_cut, options.clip_size)
            _say(scores.workspace, "Clips of all {} would then take about", work, stretches, workers)


def forecast_clips(workspace: Workspace, cuts: Sequence[Stretch], size: PictureSize | None, workers: Workers) -> None:
    _say(workspace, "Writing {} of clips will take about", partial(_cut, size), cuts, workers)


def _say(workspace: Workspace, opening: str, work: Work, stretches: Sequence[Stretch], workers: Workers) -> None:
    ends = np.cumsum([0, *(span.length for _, span in stretches)])
    if (frames := int(ends[-1])) < LONG_RUN_FRAMES:
        return
    # Evenly spread over the frames, so that each kind of video counts by its length.
    places = ((2 * np.arange(_TRIALS) + 1) * frames // (2 * _TRIALS)).tolist()
    numbers = ends.searchsorted(places, side="right") - 1
    tasks = [
        (stretches[n][0], stretches[n][1].start + at - int(ends[n])) for n, at in zip(numbers, places, strict=True)
    ]
    results = run_tasks(partial(_try, work), tasks, replace(workers, gpus=0))
    if not (rates := [result for _, result in results if not isinstance(result, Failure)]):
        return
    seconds, size = frames * np.mean(rates, axis=0)
    cores = min(workers.processes or usable_cores(), usable_cores())
    if workers.ray:
        line = f"{rough_duration(seconds)} of CPU time"
    else:
        line = f"{rough_duration(seconds / cores)} on {counted(cores, 'core')}"
    if size:
        free = shutil.disk_usage(workspace.root).free
        line += f" and {decimal(round(size))}, {'but only' if size > free else 'and'} {decimal(free)} are free"
        line += ". A smaller --size, or --no-clips, takes less"
    print(f"{opening.format(rough_duration(to_seconds(frames)))} {line}.", file=sys.stderr, flush=True)


def _try(work: Work, task: tuple[Piece, int], seat: Seat) -> tuple[float, float]:
    """CPU seconds and bytes for each frame. It starts at a key frame, since the real pass makes few seeks."""
    piece, frame = task
    (clip,) = clips_within(piece.clips, Span(frame, frame + 1))
    timeline = clip_timeline(clip)
    keys = -(-timeline.times[timeline.keys] // UNITS_PER_TICK)
    start = int(keys[keys <= clip.span.start][-1])
    clip = replace(clip, span=Span(start, min(start + _TRIAL_FRAMES, timeline.frames)))
    before = time.process_time()
    size = work(piece, clip)
    return (time.process_time() - before) / clip.span.length, size / clip.span.length


def _score(scorer: BuiltinScorer, piece: Piece, clip: Clip) -> int:
    replace(scorer, fingerprints=None).score(replace(piece, clips=(clip,)), None, Seat("cpu", 1))
    return 0


def _cut(size: PictureSize | None, piece: Piece, clip: Clip) -> int:
    with TemporaryDirectory() as folder:
        cut_clips([clip], [(Span(0, clip.span.length), path := Path(folder, "trial.mp4"))], size=size)
        return path.stat().st_size
