"""Trust in the evidence: learnt from a sample of the corpus and then kept, so a new video moves no other's clips."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np

from sslsdata.evidence.stored import Scores, Subject
from sslsdata.progress import track
from sslsdata.records import count_sentences
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Seat, Workers
from sslsdata.segmentation.trust import Findings, Trust, examine
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.store.files import write_text
from sslsdata.store.keys import key_of

_FILE = "trust.json"
# Settings are tried on a quarter of the videos, within these bounds. Clocks are cheaper to weigh, and need more.
_SETTINGS_VIDEOS = (12, 150)
_CLOCK_VIDEOS = (12, 300)
_CLOCK_SENTENCES = 5000
_SENTENCES_WORTH_WORKERS = 300


@dataclass(frozen=True)
class _Learnt:
    trust: Trust
    piece_ids: list[str]


@dataclass(frozen=True)
class _Trial:
    subject: Subject
    settings: bool
    clocks: bool


def stored_trust(scores: Scores, options: SegmentOptions, subjects: Sequence[Subject]) -> Trust | None:
    """None if nothing was learnt with these scorers, or if the corpus has doubled since, by more than one video."""
    if not (learnt := _read(scores).get(_key(scores, options))):
        return None
    added = {subject.piece.piece_id for subject in subjects if subject.piece.sentences} - set(learnt.piece_ids)
    return learnt.trust if len(added) < max(len(learnt.piece_ids), 2) else None


def learn_trust(scores: Scores, options: SegmentOptions, subjects: Sequence[Subject], workers: Workers) -> Trust:
    """`subjects` have been scored."""
    usable = [each for each in subjects if each.piece.sentences]
    usable.sort(key=lambda each: key_of("sample", each.piece.texts))
    settings = int(np.clip(len(usable) // 4, *_SETTINGS_VIDEOS))
    cued = [each for each in usable if any(each.piece.cues)]
    within_budget = np.sum(np.cumsum([len(each.piece.sentences) for each in cued]) <= _CLOCK_SENTENCES)
    clocks = {each.piece.piece_id for each in cued[: int(np.clip(within_budget, *_CLOCK_VIDEOS))] if len(cued) > 1}
    trials = [_Trial(each, rank < settings, each.piece.piece_id in clocks) for rank, each in enumerate(usable)]
    trials = [trial for trial in trials if trial.settings or trial.clocks]
    finished = run_tasks(partial(_examine, scores), trials, aligning_workers([t.subject for t in trials], workers))
    found = {trial.subject.piece.piece_id: result for trial, result in track(finished, "Learning trust", len(trials))}
    trust = Trust.learn([result for _, result in sorted(found.items()) if not isinstance(result, Failure)])
    if usable:
        learnt = _read(scores) | {_key(scores, options): _Learnt(trust, [each.piece.piece_id for each in usable])}
        write_text(scores.workspace.root / _FILE, msgspec.json.format(msgspec.json.encode(learnt)).decode())
    return trust


def aligning_workers(subjects: Sequence[Subject], workers: Workers) -> Workers:
    """Aligning needs no GPU, and a little of it takes less time than starting workers."""
    is_little = count_sentences(subject.piece for subject in subjects) < _SENTENCES_WORTH_WORKERS
    return Workers(1) if is_little else replace(workers, gpus=0)


def _examine(scores: Scores, trial: _Trial, seat: Seat) -> Findings:
    piece, sources = trial.subject.piece, scores.sources(trial.subject, seat)
    return examine(sources, piece.texts, piece.cues, settings=trial.settings, clocks=trial.clocks)


def _key(scores: Scores, options: SegmentOptions) -> str:
    return key_of("trust", [(scorer.digest, scorer.text_model) for scorer in scores.scorers], options.ignore_cue_times)


def _read(scores: Scores) -> dict[str, _Learnt]:
    """A file that is missing or damaged is learnt again."""
    try:
        return msgspec.json.decode((scores.workspace.root / _FILE).read_bytes(), type=dict[str, _Learnt])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}
