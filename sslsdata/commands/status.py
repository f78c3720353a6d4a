"""`status`: what is done, stale or failed, and why. It takes no lock, so it works beside a running job."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sslsdata.commands import Step
from sslsdata.commands.clean import describe_spare
from sslsdata.corpus.ingest import STAGE, describe_changes, find_changes
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import SslsdataError
from sslsdata.messages import Outcome, counted
from sslsdata.options import describe_remembered
from sslsdata.records import Piece, count_sentences
from sslsdata.scorers.cuts import SegmentOptions
from sslsdata.store.checksums import is_damaged_checkpoint
from sslsdata.store.clips import ClipFiles
from sslsdata.store.corrections import describe_waiting, lacks_corrections
from sslsdata.store.embeddings import EmbeddingStore, embedded_models
from sslsdata.store.features import FeatureStore
from sslsdata.store.keys import digest_of
from sslsdata.store.pairs import has_pairs, read_pairs, read_provenance
from sslsdata.store.pieces import corpus_key, has_pieces, read_pieces
from sslsdata.store.rejected import describe_rejections, read_rejected
from sslsdata.store.signs import current_source, has_signs
from sslsdata.store.workspace import Workspace

OPTIONS = ()
HELP = ""
# What a stage has made, or None if it has not run, and the reasons to run it again.
_State = tuple[str | None, Sequence[str]]


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(lambda workspace: Outcome(tuple(describe_status(workspace))), locks=False)


def describe_status(workspace: Workspace) -> Iterator[str]:
    workspace.require()
    options = workspace.recall("corpus", BuildOptions)
    if not options or not has_pieces(workspace):
        yield f"The workspace {workspace.shown()} has no corpus yet{', or is still reading it' * bool(options)}."
        return
    pieces, rejected = read_pieces(workspace), read_rejected(workspace)

    def stage(title: str, name: str, state: _State, *notes: str) -> Iterator[str]:
        (made, stale), rows, imported = state, rejected.get(name, []), workspace.record.imported
        is_read = name == STAGE or (title == "features" and imported and imported == workspace.record.features)
        command = workspace.command("segment-corpus" if is_read else name)
        word = "stale" if stale else "failed" if any(row.failed for row in rows) else "done" if made else "none"
        yield f"{title:<13}{word:<8}{made or f'{command} makes them'}"
        if stale:
            yield f"  Stale: {'; '.join(stale)}. Run {command}."
        yield from (*(f"  {note}" for note in notes), *describe_rejections(rows))

    try:
        changes = describe_changes(find_changes(workspace, options, pieces))
    except SslsdataError as error:
        changes = [str(error).rstrip(".")]
    sentences = counted(count_sentences(pieces), "sentence")
    corpus = f"{counted(len(pieces), 'piece')} and {sentences} ({options.corpus}, from {options.root})"
    remembered = describe_remembered(*filter(None, (options, workspace.recall("cut", SegmentOptions))))
    waiting = [f"{line}."] if has_pairs(workspace) and (line := describe_waiting(workspace, pieces)) else []
    tags = current_source(workspace)
    old_tags = ["their pairs or features have changed"] if has_signs(workspace) and not tags else []
    yield from stage("corpus", STAGE, (corpus, changes), *remembered)
    yield from stage("features", "extract-features", _features(workspace, pieces))
    yield from stage("embeddings", "embed-captions", _embeddings(workspace, pieces))
    yield from stage("checkpoints", "train", _checkpoint(workspace))
    yield from stage("pairs", "segment-corpus", _pairs(workspace, pieces, is_corpus_stale=bool(changes)), *waiting)
    yield from stage("sign tokens", "tokenize-signs", ("signs.parquet" if old_tags else tags, old_tags))
    yield f"{workspace.command('clean')} would free {describe_spare(workspace, pieces) or 'nothing'}."


def _features(workspace: Workspace, pieces: Sequence[Piece]) -> _State:
    if not (spec := workspace.record.features):
        return None, ()
    store = FeatureStore(workspace, spec)
    stored = store.entries(pieces)
    missing = [piece.piece_id for piece in pieces if piece.piece_id not in stored]
    made = f"{len(stored):,} of {counted(len(pieces), 'piece')} in {workspace.shown(store.folder)}"
    return made, describe_changes({"new, with a changed video or crop, or with damaged features": missing})


def _embeddings(workspace: Workspace, pieces: Sequence[Piece]) -> _State:
    texts = {text: None for piece in pieces for text in piece.texts}
    if not (model := workspace.record.text_model):
        # `train` and `segment-corpus` embed just what they need, so the rest is not missed.
        counts = {name: len(EmbeddingStore(workspace, name).missing(texts)) for name in embedded_models(workspace)}
        made = (
            f"{name} ({len(texts) - count:,} of {counted(len(texts), 'sentence')})" for name, count in counts.items()
        )
        return ", ".join(made) or None, ()
    missing = EmbeddingStore(workspace, model).missing(texts)
    stale = [f"{counted(len(missing), 'sentence')} new, changed or damaged, such as {missing[0]!r}"] if missing else []
    return model, stale


def _checkpoint(workspace: Workspace) -> _State:
    source = workspace.record.checkpoint
    is_gone = source is not None and Path(source).is_absolute() and not Path(source).exists()
    is_damaged = source is not None and is_damaged_checkpoint(workspace, source)
    return source, ["the file is gone"] * is_gone + ["it is damaged"] * is_damaged


def _pairs(workspace: Workspace, pieces: Sequence[Piece], *, is_corpus_stale: bool) -> _State:
    if not has_pairs(workspace):
        return None, ()
    provenance, pairs, stale = read_provenance(workspace), read_pairs(workspace), []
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
    return f"{counted(len(pairs), 'pair')} (decoder {provenance.decoder}, {provenance.scorer})", stale
