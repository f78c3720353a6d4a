"""What a source of evidence offers, and the store that computes its evidence once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from sslsdata.alignment.evidence import Evidence, Match, Source
from sslsdata.alignment.labels import LabelScheme
from sslsdata.messages import track
from sslsdata.options import EVIDENCE, Options, option
from sslsdata.records import FeatureSpec, Piece
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.store.cache import ArrayFiles
from sslsdata.store.features import FeatureStore
from sslsdata.store.shards import Entry
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace

NO_CHECKPOINT = "none"


@dataclass(frozen=True, kw_only=True)
class EvidenceOptions(Options):
    checkpoint: str | None = option(
        None,
        "A trained model.  [default: the workspace's, if any]",
        metavar="PATH|HUB_ID|none",
        keyed=False,
        heading=EVIDENCE,
    )
    poses: bool | None = option(
        None,
        "Also score the signer's hands and face. It is slow.  [default: if poses were imported]",
        keyed=False,
        heading=EVIDENCE,
    )
    spottings: Path | None = option(
        None,
        "Words that a spotter found: a table of video, time, word and probability.",
        metavar="TABLE",
        keyed=False,
        heading=EVIDENCE,
    )
    visual_only: bool = option(
        False, "Let the checkpoint score without reading the captions.", keyed=False, heading=EVIDENCE
    )


class Scorer(Protocol):
    """The `features` and the embeddings by `text_model` that it names are made before it scores.

    `name` is for people to read. `digest` changes with its parameters, and then trust in it is learnt anew. The methods
    are given the piece's stored features, if there are any.
    """

    @property
    def name(self) -> str: ...
    @property
    def digest(self) -> str: ...
    @property
    def features(self) -> FeatureSpec | None: ...
    @property
    def text_model(self) -> str | None: ...
    @property
    def uses_gpu(self) -> bool: ...
    @property
    def label_scheme(self) -> LabelScheme: ...
    def key(self, piece: Piece, features: Entry | None) -> str: ...
    def score(self, piece: Piece, features: Entry | None, device: Device) -> Evidence: ...
    def as_source(self, evidence: Evidence) -> Source: ...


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
                if not results.get(subject.piece.piece_id) and not self._cache.has(subject.keys[scorer.name])
            ]
            devices = workers if scorer.uses_gpu else replace(workers, gpus=0)
            finished = run_tasks(partial(self._store, scorer), missing, devices)
            for subject, result in track(finished, f"Scoring with the {scorer.name}", len(missing)):
                results[subject.piece.piece_id] = result
        return results

    def sources(self, subject: Subject, device: Device) -> list[Source]:
        return [scorer.as_source(self._evidence(scorer, subject, device)) for scorer in self.scorers]

    @property
    def _cache(self) -> ArrayFiles:
        return ArrayFiles(self.workspace.root / "cache/scores")

    def _store(self, scorer: Scorer, subject: Subject, device: Device) -> None:
        self._evidence(scorer, subject, device)

    def _evidence(self, scorer: Scorer, subject: Subject, device: Device) -> Evidence:
        if stored := self._cache.read(subject.keys[scorer.name]):
            values: dict[str, Any] = {name: array if array.ndim else array.item() for name, array in stored.items()}
            match = {name[6:]: values.pop(name) for name in list(values) if name.startswith("match_")}
            return Evidence(**values, match=Match(**match) if match else None)
        with unchanged_videos(self.workspace, subject.piece.clips):
            evidence = scorer.score(subject.piece, subject.features.get(scorer.name), device)
        values = vars(evidence) | {
            f"match_{name}": each for name, each in vars(evidence.match or evidence).items() if evidence.match
        }
        self._cache.write(
            subject.keys[scorer.name],
            {name: each for name, each in values.items() if each is not None and name != "match"},
        )
        return evidence
