"""`status`: what is done, stale or failed, and why. It takes no lock, so it works beside a running job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sslsdata.commands import Step
from sslsdata.commands.clean import find_spare
from sslsdata.corpus.ingest import changes_between, read_corpus
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import SslsdataError
from sslsdata.messages import Outcome, counted
from sslsdata.options import describe_remembered
from sslsdata.records import Piece, Rejection, count_sentences
from sslsdata.review.summary import describe_waiting_corrections
from sslsdata.runner.workers import Workers
from sslsdata.scorers.cuts import SegmentOptions
from sslsdata.store.checksums import is_damaged_checkpoint
from sslsdata.store.clips import ClipFiles
from sslsdata.store.corrections import lacks_corrections
from sslsdata.store.embeddings import EmbeddingStore, embedded_models
from sslsdata.store.features import IMPORTED, FeatureStore
from sslsdata.store.keys import digest_of
from sslsdata.store.pairs import has_pairs, read_pairs, read_provenance
from sslsdata.store.pieces import corpus_key, has_pieces, read_pieces
from sslsdata.store.rejected import describe_rejections, read_rejected
from sslsdata.store.signs import current_source, has_signs
from sslsdata.store.workspace import Workspace

OPTIONS = ()
HELP = ""


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(lambda workspace: Outcome(tuple(describe_status(workspace))), locks=False)


@dataclass(frozen=True)
class _Stage:
    """`made` is None for a stage that has not run. `stale` gives the reasons to run `command` again."""

    title: str
    command: str
    made: str | None = None
    stale: Sequence[str] = ()
    notes: Sequence[str] = ()


def describe_status(workspace: Workspace) -> list[str]:
    workspace.require()
    options = workspace.recall("corpus", BuildOptions)
    if not options or not has_pieces(workspace):
        return [f"The workspace {workspace.shown()} has no corpus yet{', or is still reading it' * bool(options)}."]
    pieces, rejected = read_pieces(workspace), read_rejected(workspace)
    corpus = _corpus(workspace, options, pieces)
    stages = {
        "build-benchmark": corpus,
        "extract-features": _features(workspace, pieces),
        "embed-captions": _embeddings(workspace, pieces),
        "train": _checkpoint(workspace),
        "segment-corpus": _pairs(workspace, pieces, is_corpus_stale=bool(corpus.stale)),
        "tokenize-signs": _signs(workspace),
    }
    lines = [line for name, stage in stages.items() for line in _describe(workspace, stage, rejected.get(name, []))]
    spare = find_spare(workspace, pieces)
    return [*lines, f"{workspace.command('clean')} would free {spare if spare.size_bytes else 'nothing'}."]


def _describe(workspace: Workspace, stage: _Stage, rejections: Sequence[Rejection]) -> Iterator[str]:
    state = "failed" if any(row.failed for row in rejections) else "done" if stage.made else "none"
    detail = stage.made or f"{workspace.command(stage.command)} makes them"
    yield f"{stage.title:<13}{'stale' if stage.stale else state:<8}{detail}"
    if stage.stale:
        yield f"  Stale: {'; '.join(stage.stale)}. Run {workspace.command(stage.command)}."
    yield from (f"  {note}" for note in stage.notes)
    yield from describe_rejections(rejections)


def _corpus(workspace: Workspace, options: BuildOptions, pieces: Sequence[Piece]) -> _Stage:
    sentences = counted(count_sentences(pieces), "sentence")
    made = f"{counted(len(pieces), 'piece')} and {sentences} ({options.corpus}, from {options.root})"
    remembered = describe_remembered(*filter(None, (options, workspace.recall("cut", SegmentOptions))))
    try:
        stale = changes_between(pieces, read_corpus(workspace, options, Workers()).pieces).describe()
    except SslsdataError as error:
        stale = [str(error).rstrip(".")]
    return _Stage("corpus", "segment-corpus", made, stale, remembered)


def _features(workspace: Workspace, pieces: Sequence[Piece]) -> _Stage:
    if not (spec := workspace.record.features):
        return _Stage("features", "extract-features")
    store = FeatureStore(workspace, spec)
    stored = store.index()
    had = {entry.metadata["piece_id"] for entry in stored.values()}
    missing = [piece.piece_id for piece in pieces if store.key(piece) not in stored]
    reasons = {
        "with a changed video or crop": [name for name in missing if name in had],
        "without features, or with damaged ones": [name for name in missing if name not in had],
    }
    stale = [f"{counted(len(names), 'piece')} {how}, such as {names[0]}" for how, names in reasons.items() if names]
    made = f"{len(pieces) - len(missing):,} of {counted(len(pieces), 'piece')} in {workspace.shown(store.folder)}"
    return _Stage("features", "segment-corpus" if spec.backbone == IMPORTED else "extract-features", made, stale)


def _embeddings(workspace: Workspace, pieces: Sequence[Piece]) -> _Stage:
    texts = {text: None for piece in pieces for text in piece.texts}
    if not (model := workspace.record.text_model):
        # `train` and `segment-corpus` embed just what they need, so the rest is not missed.
        counts = {name: len(EmbeddingStore(workspace, name).missing(texts)) for name in embedded_models(workspace)}
        made = (
            f"{name} ({len(texts) - count:,} of {counted(len(texts), 'sentence')})" for name, count in counts.items()
        )
        return _Stage("embeddings", "embed-captions", ", ".join(made) or None)
    missing = EmbeddingStore(workspace, model).missing(texts)
    stale = [f"{counted(len(missing), 'sentence')} new, changed or damaged, such as {missing[0]!r}"] if missing else []
    return _Stage("embeddings", "embed-captions", model, stale)


def _checkpoint(workspace: Workspace) -> _Stage:
    source = workspace.record.checkpoint
    is_gone = source is not None and Path(source).is_absolute() and not Path(source).exists()
    is_damaged = source is not None and is_damaged_checkpoint(workspace, source)
    return _Stage("checkpoints", "train", source, ["the file is gone"] * is_gone + ["it is damaged"] * is_damaged)


def _pairs(workspace: Workspace, pieces: Sequence[Piece], *, is_corpus_stale: bool) -> _Stage:
    if not has_pairs(workspace):
        return _Stage("pairs", "segment-corpus")
    provenance, pairs, stale = read_provenance(workspace), list(read_pairs(workspace)), []
    if is_corpus_stale or provenance.corpus_key != corpus_key(pieces):
        stale.append("the corpus has changed")
    elif lacks_corrections(workspace, pieces, pairs):
        stale.append("the corrections have changed")
    source = workspace.record.checkpoint
    last_cut = workspace.recall("cut", SegmentOptions)
    if source and last_cut and last_cut.checkpoint != source:
        stale.append("they were not cut with the workspace's checkpoint")
    elif source and Path(source).is_file() and provenance.checkpoint not in (None, digest_of(Path(source))):
        stale.append("the checkpoint has changed")
    with ClipFiles(workspace) as clips:
        if lost := sum(not clips.has(pair.clip) for pair in pairs if pair.clip):
            stale.append(f"{counted(lost, 'clip')} missing or damaged")
    made = f"{counted(len(pairs), 'pair')} (decoder {provenance.decoder}, {provenance.scorer})"
    return _Stage("pairs", "segment-corpus", made, stale, describe_waiting_corrections(workspace))


def _signs(workspace: Workspace) -> _Stage:
    if not has_signs(workspace):
        return _Stage("sign tokens", "tokenize-signs")
    source = current_source(workspace)
    return _Stage(
        "sign tokens",
        "tokenize-signs",
        source or "signs.parquet",
        [] if source else ["their pairs or features have changed"],
    )
