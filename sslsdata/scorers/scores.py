"""`--scores DIR`: another model's arrays as evidence, from a NAME.npz for each video."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import ClassVar
from zipfile import BadZipFile

import numpy as np

from sslsdata.alignment.arrays import KINDS, array_evidence, array_source, checked_arrays
from sslsdata.alignment.evidence import Evidence, Source, no_evidence
from sslsdata.corpus.captions.tables import note_unmatched
from sslsdata.corpus.captions.text import taking_notes
from sslsdata.corpus.folder.files import list_files, without_suffix
from sslsdata.corpus.footage.lists import Videos
from sslsdata.corpus.footage.recordings import waiting_times
from sslsdata.errors import BadFileError, UsageError
from sslsdata.messages import Outcome, counted
from sslsdata.records import File, Piece
from sslsdata.runner.workers import Device, Workers
from sslsdata.scorers.scorer import EvidenceOptions, Scorer
from sslsdata.store.files import read_json, write_text
from sslsdata.store.keys import key_of
from sslsdata.store.shards import Entry
from sslsdata.store.sources import current_digest
from sslsdata.store.workspace import Workspace

# A caption that is this like the one that its row was made for has only been mended.
_LEAST_LIKENESS = 0.7
_PROBLEMS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class ArrayScorer(Scorer):
    """One of the `KINDS` of arrays, from the `files` that have it, by `piece_id`."""

    kind: str
    files: Mapping[str, File]
    is_stored: ClassVar[bool] = False

    def key(self, piece: Piece, features: Entry | None) -> str:
        return key_of("arrays", self.kind, self.files.get(piece.piece_id))

    def score(self, piece: Piece, features: Entry | None, device: Device) -> Evidence:
        if not (file := self.files.get(piece.piece_id)):
            return no_evidence(piece.frames)
        with np.load(file.path) as stored:
            return array_evidence(self.kind, {name: stored[name] for name in KINDS[self.kind]}, piece.frames)

    def covers(self, piece: Piece) -> bool:
        return piece.piece_id in self.files

    def as_source(self, evidence: Evidence) -> Source:
        return array_source(self.name, evidence)


def scores_name(piece: Piece) -> str:
    """Return the name of its .npz file: a video's present name, or the id of a benchmark's piece."""
    return piece.video if piece.recording else piece.piece_id


def array_scorers(
    workspace: Workspace, options: EvidenceOptions, pieces: Sequence[Piece], workers: Workers
) -> list[Scorer]:
    """Each kind of array in each folder is a source with a weight of its own."""
    scorers: list[Scorer] = []
    for number, folder in enumerate(options.scores, 1):
        files, notes = _usable_files(workspace, folder, pieces)
        for kind, own in files.items():
            scorer = ArrayScorer(
                name=f"{kind} from --scores" + f" {number}" * (len(options.scores) > 1),
                digest=key_of("arrays", folder.name, kind),
                notes=notes,
                doubt="Either they do not follow these videos and sentences, or the captions are not the videos'.",
                kind=kind,
                files=own,
            )
            scorers.append(scorer)
            notes = Outcome()
    return scorers


def _usable_files(
    workspace: Workspace, folder: Path, pieces: Sequence[Piece]
) -> tuple[dict[str, dict[str, File]], Outcome]:
    """Return the files by kind and `piece_id`, and what is wrong with the others."""
    listed = list_files(folder) if folder.is_dir() else {}
    paths = {without_suffix(name): path for name, path in listed.items() if path.suffix.lower() == ".npz"}
    if not paths:
        raise UsageError(f"--scores {folder} is not a folder of .npz files.")
    by_name, videos = {scores_name(piece): piece for piece in pieces}, Videos.of(workspace, pieces)
    files, problems, unmatched = dict[str, File](), dict[Path, str](), []
    for name, path in sorted(paths.items(), key=lambda each: each[0] not in by_name):
        try:
            if not (owners := by_name.keys() & ([name] if name in by_name else videos.named(name))):
                unmatched.append(name)
            elif files.keys() & owners:
                raise BadFileError("another file is for the same video")
            files |= dict.fromkeys(owners, File(path, current_digest(workspace, path)))
        except BadFileError as error:
            problems[path] = str(error)
    waiting = waiting_times(workspace, pieces, {name: file.digest for name, file in files.items()}, bind=True)
    usable: dict[str, dict[str, File]] = {}
    for name, file in files.items():
        try:
            if name in waiting:
                raise UsageError("its video now shows other frames. Score it again, or give --same-times if it holds")
            for kind in _kinds_in(workspace, file, by_name[name].texts):
                usable.setdefault(kind, {})[by_name[name].piece_id] = file
        except UsageError as error:
            problems[file.path] = str(error)
    with taking_notes() as notes:
        note_unmatched(unmatched, folder)
    lines = [f"  Not used: {path.name}: {problem}." for path, problem in problems.items()][:_PROBLEMS_SHOWN]
    if not usable and not problems:
        raise UsageError(
            f"--scores {folder}: no file is named as a video is, such as {next(iter(by_name), 'NAME')}.npz."
        )
    if not usable:
        raise UsageError("\n".join([f"--scores {folder}: no file can be used.", *lines]))
    if lacking := len(pieces) - len({name for own in usable.values() for name in own}):
        lines.insert(0, f"{counted(lacking, 'video')} had no scores in {folder.name}, and the other evidence cut them.")
    return usable, Outcome((*notes.lines(), *lines), failures=len(problems))


def _kinds_in(workspace: Workspace, file: File, texts: Sequence[str]) -> list[str]:
    """Check a file once. Its rows follow its own `texts`, or else the captions that it was first read with."""
    path = workspace.root / "scored-texts" / f"{file.digest}.json"  # Not in cache/, since it cannot be found again.
    if not (known := read_json(path, list)):
        try:
            with np.load(file.path) as stored:
                made_for = list(map(str, stored["texts"])) if "texts" in stored else texts
                kinds = [kind for kind, names in KINDS.items() if stored.keys() & names.keys()]
                for kind in kinds:
                    checked_arrays(kind, stored, len(made_for))
        except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
            raise UsageError(f"it is not a file of plain arrays that numpy.savez wrote ({error})") from None
        if not kinds:
            raise UsageError(f"it holds none of {', '.join(name for names in KINDS.values() for name in names)}")
        write_text(path, json.dumps(known := [kinds, made_for]))
    kinds, made_for = known
    if kinds != ["boundaries"] and made_for != texts:
        if len(made_for) != len(texts):
            raise UsageError(f"it has rows for {len(made_for)} sentences, and the captions now have {len(texts)}")
        for row, (old, new) in enumerate(zip(made_for, texts, strict=True)):
            others = (each for each in made_for if each != old)
            if old != new and (
                new in others or SequenceMatcher(None, old, new, autojunk=False).ratio() < _LEAST_LIKENESS
            ):
                raise UsageError(f"its row {row} was made for {old!r}, and the caption is now {new!r}")
    return kinds
