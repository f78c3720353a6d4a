"""The scorers' evidence, computed once and then read from the workspace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sslsdata.evidence.scorer import Scorer
from sslsdata.progress import track
from sslsdata.records import Piece
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Seat, Workers
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.sources import Source
from sslsdata.store.cache import Cache
from sslsdata.store.features import FeatureStore
from sslsdata.store.shards import Entry
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True)
class Subject:
    """A piece without labels, and by each scorer's name its stored features and the key of its evidence."""

    piece: Piece
    features: Mapping[str, Entry | None]
    keys: Mapping[str, str]


@dataclass(frozen=True)
class Scores:
    workspace: Workspace
    scorers: tuple[Scorer, ...]

    def subjects(self, pieces: Sequence[Piece]) -> list[Subject]:
        stores = {each.name: FeatureStore(self.workspace, each.features) for each in self.scorers if each.features}
        indexes, subjects = {name: store.index() for name, store in stores.items()}, []
        for piece in pieces:
            features = {name: indexes[name].get(store.key(piece)) for name, store in stores.items()}
            keys = {each.name: each.key(piece, features.get(each.name)) for each in self.scorers}
            subjects.append(Subject(piece, features, keys))
        return subjects

    def compute(self, subjects: Sequence[Subject], workers: Workers) -> dict[str, Failure | None]:
        """Scores whatever is missing. By `piece_id`, the result has each piece that took work, and why it failed."""
        results: dict[str, Failure | None] = {}
        for scorer in self.scorers:
            missing = [
                subject
                for subject in sorted(subjects, key=lambda subject: -subject.piece.frames)
                if not results.get(subject.piece.piece_id) and not self._cache.has_evidence(subject.keys[scorer.name])
            ]
            seats = workers if scorer.uses_gpu else replace(workers, gpus=0)
            finished = run_tasks(partial(self._store, scorer), missing, seats)
            for subject, result in track(finished, f"Scoring with the {scorer.name}", len(missing)):
                results[subject.piece.piece_id] = result
        return results

    def sources(self, subject: Subject, seat: Seat) -> list[Source]:
        return [scorer.as_source(self._evidence(scorer, subject, seat)) for scorer in self.scorers]

    @property
    def _cache(self) -> Cache:
        return Cache(self.workspace, "scores")

    def _store(self, scorer: Scorer, subject: Subject, seat: Seat) -> None:
        self._evidence(scorer, subject, seat)

    def _evidence(self, scorer: Scorer, subject: Subject, seat: Seat) -> Evidence:
        if not (evidence := self._cache.read_evidence(subject.keys[scorer.name])):
            with unchanged_videos(self.workspace, subject.piece.clips):
                evidence = scorer.score(subject.piece, subject.features.get(scorer.name), seat)
            self._cache.write_evidence(subject.keys[scorer.name], evidence)
        return evidence
