"""Builds the corpus of a workspace, or counts one without writing anything."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module

from sslsdata.captions.memory import remembering
from sslsdata.captions.notes import taking_notes
from sslsdata.catalogue.arrange import arrange, known_recordings
from sslsdata.corpora.corpus import Corpus
from sslsdata.corpora.imported import find_features
from sslsdata.corpora.manifests import differences
from sslsdata.corpora.options import BuildOptions
from sslsdata.corpora.table import CORPORA
from sslsdata.errors import UsageError
from sslsdata.evidence.fingerprints import take_fingerprints
from sslsdata.outcome import Outcome, counted
from sslsdata.records import SPLITS, Piece, count_sentences, to_seconds
from sslsdata.runner.workers import Workers
from sslsdata.segmentation.labels import LabelScheme
from sslsdata.stages.ingest.changes import digests_in, gone_videos
from sslsdata.stages.ingest.imports import feature_clock, import_features
from sslsdata.stages.ingest.recordings import Recordings
from sslsdata.stages.ingest.speech import with_speech
from sslsdata.stages.ingest.tracks import tracks_of
from sslsdata.store.cache import Cache
from sslsdata.store.parquet import DamagedTableError
from sslsdata.store.pieces import has_pieces, read_pieces, write_pieces
from sslsdata.store.recordings import Recording, write_recordings
from sslsdata.store.rejected import describe_rejections, read_rejected, write_rejected
from sslsdata.store.sources import is_replaced
from sslsdata.store.workspace import OWN_NAMES, Workspace

STAGE = "build-benchmark"


def build_corpus(
    workspace: Workspace,
    options: BuildOptions,
    workers: Workers,
    *,
    look: Callable[[Sequence[Piece]], object] | None = None,
) -> Outcome:
    """Writes pieces.parquet. The outcome has only the readers' notes, since callers sum up in different ways.

    A new video's split is final only once its pictures have been seen. `look` is given those videos first, so that a
    caller who decodes them anyway can leave their fingerprints.
    """
    options, cores = options.absolute(), replace(workers, gpus=0)
    _require_outside(workspace, options)
    as_read, recordings = _read(workspace, options, cores, transcribers=workers)
    held = _held_pieces(workspace)
    _require_related(workspace, options, held, as_read)
    is_folder = not CORPORA[options.corpus].has_tables
    known = known_recordings(workspace, held) if is_folder else []
    arranged = arrange(workspace, as_read, options, known, cores)
    gone = gone_videos(workspace, STAGE, held, arranged.corpus, arranged.names) if is_folder else []

    def write(corpus: Corpus, remembered: Sequence[Recording]) -> None:
        if is_folder:
            write_recordings(workspace, remembered)
        # Once the pieces are replaced, nothing else tells what has gone.
        write_rejected(workspace, STAGE, [*corpus.rejected, *gone])
        write_pieces(workspace, corpus.pieces, LabelScheme.parse(options.labels))
        workspace.remember(corpus=options)

    if arranged.unseen:
        # This may take hours, and a run that is stopped must find its corpus.
        write(arranged.corpus, known)
        wanted = {piece.piece_id for piece in arranged.corpus.pieces}
        if look:
            look([piece for piece in arranged.unseen if piece.piece_id in wanted])
        take_fingerprints(workspace, arranged.unseen, cores)
        arranged = arrange(workspace, as_read, options, known, cores)
    write(corpus := arranged.corpus, arranged.recordings)
    imported = import_features(workspace, options, corpus.pieces, recordings.dimensions)
    return Outcome(corpus.notes, sum(row.failed for row in corpus.rejected), computed={"imported": imported})


def take_in_replaced_videos(workspace: Workspace, workers: Workers) -> Outcome:
    """Reads the corpus again if a video or its imported features are no longer what its piece names."""
    options = workspace.record.corpus
    clips = [clip for piece in read_pieces(workspace) for clip in piece.clips]
    files = {file for clip in clips for file in (clip.video, clip.features) if file}
    if not options or not any(is_replaced(workspace, file) for file in files):
        return Outcome()
    built = build_corpus(workspace, options, workers)
    lines = describe_rejections(read_rejected(workspace).get(STAGE, ()))
    return built + Outcome(("Videos have been replaced, so the corpus was read again.", *lines))


def count_corpus(options: BuildOptions, workers: Workers) -> Outcome:
    options = options.following(None)
    corpus = read_corpus(None, options, workers)
    return Outcome((*corpus.notes, *describe_corpus(corpus, options), "This was a dry run: nothing was written."))


def describe_corpus(corpus: Corpus, options: BuildOptions) -> list[str]:
    lines = [f"{'split':<6}{'pieces':>9}{'sentences':>11}{'per piece':>11}{'hours':>8}"]
    for split in SPLITS:
        pieces = [piece for piece in corpus.pieces if piece.split == split]
        count, frames = count_sentences(pieces), sum(piece.frames for piece in pieces)
        # A dry run of PHOENIX knows no lengths.
        hours = f"{to_seconds(frames) / 3600:.1f}" if all(piece.frames for piece in corpus.pieces) else "-"
        lines.append(f"{split:<6}{len(pieces):>9,}{count:>11,}{count / max(len(pieces), 1):>11.2f}{hours:>8}")
    kept = count_sentences(corpus.pieces)
    total = kept + sum(row.text is not None for row in corpus.rejected)
    lines.append(f"{kept:,} of {counted(total, 'sentence')} are in {counted(len(corpus.pieces), 'piece')}.")
    lines += describe_rejections(corpus.rejected)
    if found := differences(options.corpus, options.root):
        lines += ["Your copy of the annotations differs from the published one:", *(f"  {line}" for line in found)]
    return lines


def read_corpus(workspace: Workspace | None, options: BuildOptions, workers: Workers) -> Corpus:
    """As a run would find it, as far as can be told without decoding."""
    is_folder = not CORPORA[options.corpus].has_tables
    known = known_recordings(workspace, _held_pieces(workspace)) if workspace and is_folder else []
    return arrange(workspace, _read(workspace, options, workers)[0], options, known).corpus


def _read(
    workspace: Workspace | None, options: BuildOptions, workers: Workers, *, transcribers: Workers | None = None
) -> tuple[Corpus, Recordings]:
    features = find_features(options.features) if options.features else {}
    crop, kind = options.box() or options.crop, CORPORA[options.corpus]
    recordings = Recordings(workspace, workers, crop=crop, features=features, clock=feature_clock(options))
    measure = recordings if workspace or not kind.has_tables else None
    tracks = [] if kind.has_tables else [partial(tracks_of, workspace, workers)]
    reading = replace(options, uncaptioned=True) if options.speech else options
    with taking_notes() as notes, remembering(Cache(workspace, "captions") if workspace else None):
        corpus = import_module(f"sslsdata.corpora.{kind.module}").read(reading, measure, *tracks)
    return with_speech(workspace, replace(corpus, notes=notes.lines()), options, transcribers), recordings


def _require_outside(workspace: Workspace, options: BuildOptions) -> None:
    for path in options.paths().values():
        if path == workspace.root or any(path.is_relative_to(workspace.root / name) for name in OWN_NAMES):
            raise UsageError(f"{path} is both an input and part of the workspace. Name another workspace with -w.")


def _held_pieces(workspace: Workspace) -> list[Piece]:
    try:
        return read_pieces(workspace) if has_pieces(workspace) else []
    except DamagedTableError:
        return []


def _require_related(workspace: Workspace, options: BuildOptions, pieces: Sequence[Piece], corpus: Corpus) -> None:
    """The same place, or most of the same recordings in a new place, is the same corpus."""
    held = workspace.record.corpus
    if not held or not has_pieces(workspace) or (held.corpus, held.root) == (options.corpus, options.root):
        return
    if options.root != held.root and options.root.is_relative_to(held.root) and held.corpus == "folder":
        raise UsageError(
            f"The workspace {workspace.shown()} holds all of {held.root}, and would lose the rest of it. "
            f"Leave the path out to bring the whole up to date, or give {options.root.name} a workspace with -w."
        )
    before, now = digests_in(pieces), digests_in(corpus.pieces)
    if before and (held.corpus != options.corpus or 2 * len(before & now) < len(before)):
        raise UsageError(
            f"The workspace {workspace.shown()} holds another corpus ({held.corpus}, from {held.root}). "
            "Name a new workspace with -w."
        )
