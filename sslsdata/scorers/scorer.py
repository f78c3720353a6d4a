"""What a source of evidence offers, and the store that computes its evidence once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from sslsdata.alignment.content import Match, Words
from sslsdata.alignment.evidence import Evidence, Source
from sslsdata.alignment.labels import LabelScheme
from sslsdata.messages import Outcome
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
_evidence_option = partial(option, keyed=False, remembered=True, heading=EVIDENCE)


@dataclass(frozen=True, kw_only=True)
class EvidenceOptions(Options):
    spotter: tuple[str, ...] = _evidence_option(
        (),
        "Read the signs, and turn on --poses. asl is trained on WLASL (Li et al., WACV 2020), whose makers allow "
        "academic use only. A folder or a table is your own video dictionary, of any sign language.",
        metavar="asl|FOLDER|TABLE",
        may_be_path=True,
    )
    poses: bool | None = _evidence_option(
        None, "Also score how the signer's hands and face move.  [default: with --spotter, or if poses were imported]"
    )
    checkpoint: str | None = _evidence_option(
        None, "A trained model.  [default: the workspace's, if any]", metavar="PATH|HUB_ID|none", may_be_path=True
    )
    visual_only: bool = _evidence_option(
        False, "Let the checkpoint score without reading the captions.", remembered=False
    )
    spottings: Path | None = _evidence_option(
        None,
        "Words that another model found: a table of video, time and word, or of video, start, end and text.",
        metavar="TABLE",
    )
    scores: tuple[Path, ...] = _evidence_option(
        (),
        "Another model's scores: a NAME.npz for each video, with similarity, boundaries or embeddings.",
        metavar="DIR",
    )


@dataclass(frozen=True, kw_only=True)
class Scorer:
    """A source of evidence for a corpus. Its `features` and its embeddings by `text_model` are made before it scores.

    `name` is for people to read, and is published. `digest` changes with its parameters, and its weight is then learnt
    again. `notes` has what users should know of its inputs, and `doubt` why it may explain none of their videos.
    """

    name: str
    digest: str
    features: FeatureSpec | None = None
    text_model: str | None = None
    label_scheme: LabelScheme | None = None
    notes: Outcome = Outcome()
    doubt: str = ""
    uses_gpu: ClassVar[bool] = False
    # False where scoring again is as quick as reading the result.
    is_stored: ClassVar[bool] = True

    def key(self, piece: Piece, features: Entry | None) -> str:
        """Return a hash of all that decides the piece's evidence."""
        raise NotImplementedError

    def score(self, piece: Piece, features: Entry | None, device: Device) -> Evidence:
        raise NotImplementedError

    def covers(self, piece: Piece) -> bool:
        """Return whether it may say anything about the piece."""
        return True

    def as_source(self, evidence: Evidence) -> Source:
        return Source(self.name, evidence, weight_spread=0.5)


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
        specs = {scorer.features for scorer in self.scorers if scorer.features}
        entries, subjects = {spec: FeatureStore(self.workspace, spec).entries(pieces) for spec in specs}, []
        for piece in pieces:
            features = {each.name: entries[each.features].get(piece.piece_id) for each in self.scorers if each.features}
            keys = {each.name: each.key(piece, features.get(each.name)) for each in self.scorers}
            subjects.append(Subject(piece, features, keys))
        return subjects

    def compute(self, subjects: Sequence[Subject], workers: Workers) -> dict[str, Failure | None]:
        """Score whatever is missing. By `piece_id`, the result has each piece that took work, and why it failed."""
        results: dict[str, Failure | None] = {}
        for scorer in (scorer for scorer in self.scorers if scorer.is_stored):
            missing = [
                subject
                for subject in sorted(subjects, key=lambda subject: -subject.piece.frames)
                if not results.get(subject.piece.piece_id) and not self.has(subject.keys[scorer.name])
            ]
            devices = workers if scorer.uses_gpu else replace(workers, gpus=0)
            finished = run_tasks(partial(self._compute, scorer), missing, devices, f"Scoring with the {scorer.name}")
            results |= {subject.piece.piece_id: result for subject, result in finished}
        return results

    def sources(self, subject: Subject, device: Device = Device("cpu", 1)) -> list[Source]:  # noqa: B008
        return [scorer.as_source(self._evidence(scorer, subject, device)) for scorer in self.scorers]

    def has(self, key: str) -> bool:
        return self._cache.has(key)

    def store(self, key: str, evidence: Evidence) -> None:
        arrays = {name: value for name, value in vars(evidence).items() if value is not None and name != "content"}
        for _, content in evidence.content:
            assert isinstance(content, Match | Words)
            arrays |= {f"{type(content).__name__}.{each.name}": getattr(content, each.name) for each in fields(content)}
        self._cache.write(key, arrays)

    @property
    def _cache(self) -> ArrayFiles:
        return ArrayFiles(self.workspace.root / "cache/scores")

    def _compute(self, scorer: Scorer, subject: Subject, device: Device) -> None:
        self._evidence(scorer, subject, device)

    def _evidence(self, scorer: Scorer, subject: Subject, device: Device) -> Evidence:
        piece, key = subject.piece, subject.keys[scorer.name]
        if not scorer.is_stored:
            return scorer.score(piece, subject.features.get(scorer.name), device)
        if stored := self._cache.read(key):
            parts: dict[str, dict[str, Any]] = {}
            for name, array in stored.items():
                kind, _, field = name.rpartition(".")
                parts.setdefault(kind, {})[field] = array if array.ndim else array.item()
            content = tuple((1.0, kind(**parts[kind.__name__])) for kind in (Match, Words) if kind.__name__ in parts)
            return Evidence(**parts[""], content=content)
        with unchanged_videos(self.workspace, piece.clips):
            evidence = scorer.score(piece, subject.features.get(scorer.name), device)
        self.store(key, evidence)
        return evidence
