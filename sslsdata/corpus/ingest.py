"""Builds the corpus of a workspace, and tells how a fresh reading differs from the one that it holds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from sslsdata.alignment.labels import LabelScheme
from sslsdata.corpus.benchmarks.manifests import differences
from sslsdata.corpus.captions.cache import code_key, remembering
from sslsdata.corpus.captions.text import taking_notes
from sslsdata.corpus.contents import Corpus, Measure
from sslsdata.corpus.folder.downloads import origin_of, read_infos
from sslsdata.corpus.folder.files import VideoNames, is_video, list_files, without_suffix
from sslsdata.corpus.footage.fingerprints import Fingerprints, footage_key
from sslsdata.corpus.footage.lists import (
    EXCLUSIONS_FILE,
    Exclusion,
    Videos,
    as_recording,
    corpus_options,
    read_exclusions,
    store_exclusions,
    table_digests,
    without_moved_lists,
)
from sslsdata.corpus.footage.overlaps import Footage
from sslsdata.corpus.footage.recordings import TIMES_FILE, arrange, unused, with_defaults, with_waiting_labels
from sslsdata.corpus.measure import Recordings, tracks_of
from sslsdata.corpus.options import CORPORA, BuildOptions
from sslsdata.corpus.speech import Transcripts, sentences_of
from sslsdata.errors import Cause, UsageError
from sslsdata.features.imported import FeatureClock, find_features, imported_spec, read_imported, read_landmarks
from sslsdata.features.landmarks import USUAL_STRIDE
from sslsdata.features.pose import pose_features, pose_spec
from sslsdata.features.pose_files import has_landmarks, read_pose
from sslsdata.messages import Outcome, counted, some_of, track
from sslsdata.records import FROM_SPEECH, SPLITS, Clip, Origin, Piece, Rejection, count_sentences, to_seconds
from sslsdata.runner.workers import Workers
from sslsdata.store.cache import Cache
from sslsdata.store.corrections import in_effect, read_corrections
from sslsdata.store.features import POSE, FeatureStore
from sslsdata.store.keys import key_of
from sslsdata.store.parquet import DamagedTableError
from sslsdata.store.pieces import Recording, has_pieces, read_pieces, write_pieces, write_recordings
from sslsdata.store.rejected import describe_rejections, read_rejected, reject_piece, surviving_rejected, write_rejected
from sslsdata.store.sources import Stamp, is_replaced
from sslsdata.store.workspace import OWN_NAMES, Workspace

STAGE = "build-benchmark"
ADDED, GONE = "added", "gone"
# Failures that may be the machine's, and so are tried again though no file has changed.
_MAY_PASS = (Cause.BAD_FILE, Cause.BAD_VIDEO, Cause.WORKER_DIED)


def build_corpus(
    workspace: Workspace,
    options: BuildOptions,
    workers: Workers,
    *,
    look: Callable[[Sequence[Piece]], object] | None = None,
) -> Outcome:
    """Writes pieces.parquet. The outcome has only the readers' notes, since callers sum up in different ways.

    A new video has an id and a split only once its frames have been seen. `look` is given those videos first, so that
    a caller who decodes them anyway can leave their fingerprints.
    """
    options, cores = options.absolute(), replace(workers, gpus=0)
    if last := _last_reading(workspace, inputs := _inputs_key(options)):
        return last
    for path in options.paths().values():
        if path == workspace.root or any(path.is_relative_to(workspace.root / name) for name in OWN_NAMES):
            raise UsageError(f"{path} is both an input and part of the workspace. Name another workspace with -w.")
    held, earlier, tables = _held_pieces(workspace), _earlier_videos(workspace, options), table_digests(options)
    as_read, exclusions, dimensions = _read(workspace, options, earlier, workers, decodes=True)
    _require_related(workspace, options, held, as_read.pieces, cores)
    if not (workspace.root / TIMES_FILE).exists():  # Earlier releases tied no labels to frames.
        with_waiting_labels(workspace, held, bind=True)
    if options.same_times:
        (workspace.root / TIMES_FILE).unlink(missing_ok=True)
    arranged = arrange(workspace, as_read, options, held, exclusions, bind=True)
    # What follows may take hours, and a run that is stopped must find its options.
    workspace.remember(corpus=replace(options, same_times=False), earlier=earlier)
    if arranged.unseen:
        wanted = {piece.clips for piece in arranged.corpus.pieces}
        if look:
            look([piece for piece in arranged.unseen if piece.clips in wanted])
        Fingerprints(workspace).take(arranged.unseen, cores)
        arranged = arrange(workspace, as_read, options, held, exclusions, bind=True)
    corpus = arranged.corpus
    gone = [] if CORPORA[options.corpus].has_tables else _gone_videos(workspace, held, corpus, arranged.present)
    store_exclusions(workspace, arranged.exclusions)
    write_recordings(workspace, [*arranged.present, *arranged.absent])
    # Once the pieces are replaced, nothing else tells what has gone.
    write_rejected(workspace, STAGE, [*corpus.rejected, *gone])
    write_pieces(workspace, corpus.pieces, LabelScheme.parse(options.labels))
    workspace.remember(tables=tables)
    _import_features(workspace, options, corpus.pieces, dimensions)
    outcome = Outcome(corpus.notes, sum(row.failed for row in corpus.rejected))
    if inputs and not arranged.unseen and not any(row.code in _MAY_PASS for row in corpus.rejected):
        Cache(workspace, "readings").write(_reading_key(workspace, inputs), outcome)
    return outcome


def _inputs_key(options: BuildOptions) -> str | None:
    """A key of the options, files and code that a reading goes by. None unless the corpus is just a folder."""
    has_more = options.features or options.speech or any(map(Path.is_dir, options.exclude))
    if has_more or options.corpus != "folder" or not options.root.is_dir():
        return None
    places = filter(None, (options.root, options.captions, *sorted(options.own_files())))
    files = [path for place in places for path in list_files(place).values()]
    return key_of("inputs", code_key(), repr(options), [(str(path), Stamp.of(path)) for path in files])


def _reading_key(workspace: Workspace, inputs: str) -> str:
    """With all in the workspace that a reading goes by or writes."""
    names = "pieces.parquet", "recordings.parquet", "fingerprints", EXCLUSIONS_FILE, TIMES_FILE
    stamps, rejected = [Stamp.of(workspace.root / name) for name in names], surviving_rejected(workspace).get(STAGE)
    edits = [row for row in in_effect(read_corrections(workspace)) if row.verdict == "edited"]
    return key_of("reading", inputs, workspace.record.corpus, stamps, repr(rejected), repr(edits))


def _last_reading(workspace: Workspace, inputs: str | None) -> Outcome | None:
    """Its outcome, if nothing has changed since."""
    return Cache(workspace, "readings", Outcome).read(_reading_key(workspace, inputs)) if inputs else None


def is_as_read(workspace: Workspace, options: BuildOptions) -> bool:
    return bool(_last_reading(workspace, _inputs_key(options)))


def take_in_replaced_videos(workspace: Workspace, workers: Workers) -> Outcome:
    """Reads the corpus again if a video or its imported features are no longer what its piece names."""
    options = workspace.recall("corpus", BuildOptions)
    files = {file for piece in read_pieces(workspace) for clip in piece.clips for file in clip.files}
    if not options or not any(is_replaced(workspace, file) for file in files):
        return Outcome()
    built = build_corpus(workspace, options, workers)
    lines = describe_rejections(read_rejected(workspace).get(STAGE, ()))
    return built + Outcome(("Videos have been replaced, so the corpus was read again.", *lines))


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


def read_corpus(workspace: Workspace | None, options: BuildOptions, held: Sequence[Piece], workers: Workers) -> Corpus:
    """As a run would find it, as far as can be told without decoding."""
    corpus, exclusions, _ = _read(workspace, options, _earlier_videos(workspace, options), workers, decodes=False)
    return arrange(workspace, corpus, options, held, exclusions, bind=False).corpus


def _read(
    workspace: Workspace | None,
    options: BuildOptions,
    earlier: Sequence[BuildOptions],
    workers: Workers,
    *,
    decodes: bool,
) -> tuple[Corpus, list[Exclusion], int]:
    """The corpus before it is arranged, what is excluded from it, and the width of its imported features."""
    kind, cores, dimensions = CORPORA[options.corpus], replace(workers, gpus=0), 0
    pieces, rejected, names = list[Piece](), list[Rejection](), set[str]()
    with taking_notes() as notes, remembering(Cache(workspace, "captions") if workspace else None):
        exclusions = read_exclusions(workspace, options, cores if decodes else None)
        stems = Counter(each.root.stem for each in (*earlier, options))
        for own in (*(each for each in earlier if each.root.exists()), options):
            features = find_features(own.features) if own.features else {}
            crop, clock = own.box() or own.crop, _clock(own)
            recordings = Recordings(workspace, cores, crop=crop, features=features, clock=clock)
            measure = recordings if workspace or not kind.has_tables else None
            tracks = [] if kind.has_tables else [partial(tracks_of, workspace, cores)]
            reading = replace(own, uncaptioned=True) if options.speech else own
            part = import_module(f"sslsdata.corpus.{kind.module}").read(reading, measure, *tracks)
            dimensions = recordings.dimensions or dimensions
            for piece in part.pieces:
                # Videos that were named one by one may have the same name, and their own languages.
                name = f"{own.root.parent.name}/{piece.video}" if stems[own.root.stem] > 1 else piece.video
                name = unused(name, names) if earlier else name
                piece = with_defaults(piece, own)
                pieces.append(piece if name == piece.video else replace(piece, piece_id=name, video=name))
            rejected += part.rejected
        corpus = _with_speech(workspace, Corpus(tuple(pieces), tuple(rejected)), options, workers if decodes else None)
        if corpus.rejected and not kind.has_tables and any(each.lines for each in exclusions):
            videos = Recordings(workspace, cores, crop=crop, features={}, clock=clock)
            unread = _listed_but_unread(corpus, options.root, exclusions, videos)
            corpus = replace(corpus, pieces=corpus.pieces + unread)
    return replace(corpus, notes=notes.lines() + corpus.notes), exclusions, dimensions


def _listed_but_unread(
    corpus: Corpus, root: Path, exclusions: Sequence[Exclusion], measure: Measure
) -> tuple[Piece, ...]:
    """The excluded videos that gave no piece, as for want of captions. Their frames are needed to find their copies."""
    listing, read = list_files(root) if root.is_dir() else {}, {piece.video for piece in corpus.pieces}
    files = {without_suffix(name): path for name, path in listing.items() if is_video(name)}
    infos = read_infos(listing, VideoNames(files, root), names := files.keys() - read)
    unread = {name: Piece(name, name, "train", (), (), origin=origin_of(name, infos.get(name))) for name in names}
    videos = Videos(((name, as_recording(piece)) for name, piece in unread.items()), root)
    cells = (cell for each in exclusions for line in each.lines for cell in line)
    clips = measure({name: files[name] for cell in cells for name in videos.all_named(cell)})
    return tuple(replace(unread[name], clips=(clip,)) for name, clip in sorted(clips.items()) if isinstance(clip, Clip))


def _earlier_videos(workspace: Workspace | None, options: BuildOptions) -> list[BuildOptions]:
    """If the root is one video: how each of the others that were named one by one was read, though it be away."""
    last = workspace.recall("corpus", BuildOptions) if workspace and _is_one_video(options) else None
    earlier = [*map(BuildOptions.of, workspace.record.earlier), last] if workspace and last else []
    return [each for each in earlier if each.root != options.root and _is_one_video(each)]


def _is_one_video(options: BuildOptions) -> bool:
    return options.root.is_file() or (is_video(options.root.name) and not options.root.exists())


def _held_pieces(workspace: Workspace) -> list[Piece]:
    try:
        return read_pieces(workspace) if has_pieces(workspace) else []
    except DamagedTableError:
        return []


def _require_related(
    workspace: Workspace, options: BuildOptions, pieces: Sequence[Piece], fresh: Sequence[Piece], workers: Workers
) -> None:
    """The same place, or most of the same recordings in a new place, is the same corpus."""
    held = workspace.recall("corpus", BuildOptions)
    if not held or not has_pieces(workspace) or (held.corpus, held.root) == (options.corpus, options.root):
        return
    if _is_one_video(held) and _is_one_video(options):
        return
    if options.root != held.root and options.root.is_relative_to(held.root) and held.corpus == "folder":
        raise UsageError(
            f"The workspace {workspace.shown()} holds all of {held.root}, and would lose the rest of it. "
            f"Leave the path out to bring the whole up to date, or give {options.root.name} a workspace with -w."
        )
    before, now = _digests(pieces), _digests(fresh)
    if 2 * len(before & now) < len(before) and held.corpus == options.corpus == "folder":
        # They may have been encoded again. Only those with known captions are decoded, so a slip is refused quickly.
        texts = {tuple(piece.texts) for piece in pieces if piece.sentences}
        alike = [piece for piece in fresh if tuple(piece.texts) in texts]
        family = Footage(workspace, [*pieces, *alike], workers=workers if alike else None).family
        families = {family[footage_key(piece)] for piece in alike}
        now |= _digests([piece for piece in pieces if family[footage_key(piece)] in families])
    if before and (held.corpus != options.corpus or 2 * len(before & now) < len(before)):
        raise UsageError(
            f"The workspace {workspace.shown()} holds another corpus ({held.corpus}, from {held.root}). "
            "Name a new workspace with -w."
        )


def find_changes(workspace: Workspace, options: BuildOptions, held: Sequence[Piece]) -> dict[str, list[str]]:
    """By how a fresh reading differs, the `piece_id`s. All but `ADDED` and `GONE` make what was cut wrong."""
    if is_as_read(workspace, options):
        return {ADDED: [], GONE: []}
    fresh = {piece.piece_id: piece for piece in read_corpus(workspace, options, held, Workers()).pieces}
    changes = defaultdict[str, list[str]](list)
    for old in held:
        if not (new := fresh.pop(old.piece_id, None)):
            changes[GONE if old.is_absent else "no longer usable"].append(old.piece_id)
            continue
        kinds = {
            "replaced": _content(old) != _content(new),
            "with changed captions": old.sentences != new.sentences,
            "with another name, split or source": _is_rearranged(old, new),
        }
        for kind in filter(kinds.get, kinds):
            changes[kind].append(old.piece_id)
    return {ADDED: list(fresh), GONE: [], **changes}


def describe_changes(changes: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"{counted(len(names), 'piece')} {how}, such as {names[0]}" for how, names in changes.items() if names]


def _content(piece: Piece) -> list[object]:
    return [(clip.span, clip.box, [file.digest for file in clip.files]) for clip in piece.clips]


def _gone_videos(
    workspace: Workspace, held: Sequence[Piece], corpus: Corpus, present: Sequence[Recording]
) -> list[Rejection]:
    """The sentences of earlier runs that `corpus` does not account for. They are listed until their video is back."""
    names = {*(name for each in present for name in each.names), *(row.video for row in corpus.rejected)}
    # Captions that are left behind are rejected already, perhaps under another spelling of the video's name.
    paths = ((PurePosixPath(row.video), row.text) for row in corpus.rejected)
    orphans = {(name, text) for path, text in paths for name in (path.name, path.stem)}
    earlier = [row for row in surviving_rejected(workspace).get(STAGE, ()) if row.code == Cause.GONE]
    listed, digests = {row.video for row in earlier}, _digests(corpus.pieces)
    lost = [each for each in held if each.video not in listed and not _digests([each]) <= digests]
    reason = "gone since an earlier run. Its work is kept until `sslsdata clean`"
    rows = earlier + [row for piece in lost for row in reject_piece(piece, reason, Cause.GONE, failed=False)]
    return [row for row in rows if row.video not in names and (PurePosixPath(row.video).name, row.text) not in orphans]


def _digests(pieces: Sequence[Piece]) -> set[str]:
    return {digest for piece in pieces for digest in piece.digests}


def _is_rearranged(held: Piece, fresh: Piece) -> bool:
    """A piece from before origins were read has none to be wrong about."""
    has_origin = held.recording or held.origin != Origin()
    # Nor has one from before languages were.
    origin = fresh.origin if held.origin.language else replace(fresh.origin, language=None, sign_language=None)
    return bool(
        any(getattr(held, name) != getattr(fresh, name) for name in ("video", "split", "is_split_given", "released"))
        or (has_origin and held.origin not in (origin, fresh.origin))
    )


def _with_speech(workspace: Workspace | None, corpus: Corpus, options: BuildOptions, workers: Workers | None) -> Corpus:
    """`corpus` has the uncaptioned videos too. Without `workers`, only stored transcripts are used."""
    if not workspace or not (transcripts := Transcripts.asked_for(workspace, options)):
        return corpus
    computed = transcripts.compute(corpus.pieces, workers) if workers else {}
    pieces, rejected, silent, written = [], list(corpus.rejected), [], []
    for piece in corpus.pieces:
        if failure := computed.get(piece.video):
            reason = f"its sound could not be transcribed: {failure.reason}"
            rejected.append(Rejection(piece.video, None, reason, code=failure.code))
        words = transcripts.words(piece)
        if not piece.sentences and (sentences := sentences_of(words)):
            pieces.append(replace(piece, sentences=sentences, caption_kind=FROM_SPEECH))
            written.append(piece.video)
        elif piece.sentences or options.uncaptioned:
            pieces.append(piece)
            silent += [] if words or failure else [piece.video]
        elif not failure:
            rejected += reject_piece(piece, "no captions were found for it, and no speech was heard", Cause.NO_CAPTIONS)
    notes = (
        f"This run transcribed {counted(list(computed.values()).count(None), 'video')} with {transcripts.model}.",
        *_about(written, "There are no captions for {}, so the text is what was heard. It may have errors."),
        *_about(silent, "No speech was heard in {}, so --speech changes nothing there."),
    )
    return Corpus(tuple(pieces), tuple(rejected), corpus.notes + notes)


def _about(videos: Sequence[str], sentence: str) -> list[str]:
    return [sentence.format(some_of(videos, 3))] if videos else []


def _clock(options: BuildOptions) -> FeatureClock:
    return FeatureClock(options.feature_rate, options.feature_stride, options.feature_window)


def _import_features(workspace: Workspace, options: BuildOptions, pieces: Sequence[Piece], dimensions: int) -> None:
    """Stores those that are missing. The files of a corpus are all of one width."""
    clock = _clock(options)
    spec = imported_spec(clock, dimensions) if dimensions else None
    record = workspace.record
    # A workspace that holds plain poses keeps them, since its models and tokens were made from them.
    if pieces and record.imported != spec and has_landmarks(pieces[0].clips):
        spec = pose_spec(USUAL_STRIDE)
    is_current = record.features == record.imported or (spec and spec != record.imported)
    workspace.remember(imported=spec, features=spec if is_current else record.features)
    if spec:
        _store(FeatureStore(workspace, spec), clock, pieces)


def import_plain_poses(store: FeatureStore, pieces: Sequence[Piece]) -> bool:
    """For a model that was trained on plain poses. False if the corpus's files do not give the store's kind."""
    options, file = store.workspace.recall("corpus", BuildOptions), pieces[0].clips[0].features
    assert options and file
    clock = _clock(options)
    if fits := imported_spec(clock, read_pose(file.path).plain_dimensions) == store.spec:
        _store(store, clock, pieces)
    return fits


def _store(store: FeatureStore, clock: FeatureClock, pieces: Sequence[Piece]) -> None:
    def read(piece: Piece) -> np.ndarray:
        if (spec := store.spec).backbone == POSE:
            return pose_features(read_landmarks(piece.clips, spec.stride), spec.stride)
        return read_imported(piece.clips, clock, spec)

    committed = store.index()
    missing = [piece for piece in pieces if store.key(piece) not in committed]
    store.write((piece, 0, read(piece)) for piece in track(missing, "Importing features", len(missing)))
    store.settle(pieces)


def corpus_to_read(workspace: Workspace, given: Mapping[str, Any]) -> BuildOptions:
    """The options that were `given`, which include `corpus` and `root`, over those that the workspace remembers."""
    if (before := corpus_options(workspace)).corpus != given["corpus"]:
        before = BuildOptions(corpus=given["corpus"], exclude=before.exclude)
    if given.get("speech") is False:
        before = replace(before, speech_model=None)
    options = BuildOptions.following(before, given)
    if before.root != options.root and _is_one_video(before) and before.captions and not before.captions.is_dir():
        options = BuildOptions.following(replace(before, captions=None), given)  # They were the last video's.
    return replace(options, exclude=without_moved_lists(workspace, options, before.exclude))


def corpus_to_cut(workspace: Workspace, videos: Path | None, given: Mapping[str, Any]) -> BuildOptions:
    """The same for `segment-corpus`, whose corpus is the last one unless `videos` are named."""
    before, benchmark = (workspace.recall(name, BuildOptions) for name in ("corpus", "benchmark"))
    if not (root := videos or (before.root if before else None)):
        raise UsageError(f"The workspace {workspace.shown()} has no corpus yet. Name a folder of videos, or a video.")
    if not videos and not root.exists():
        words = f"build-benchmark {benchmark.corpus} NEW_PLACE" if benchmark else "segment-corpus NEW_PLACE"
        raise UsageError(f"The corpus is no longer at {root}. If it has moved, run {workspace.command(words)}.")
    options = corpus_to_read(workspace, {**given, "corpus": benchmark.corpus if benchmark else "folder", "root": root})
    if not videos and (shared := {name: given[name] for name in given.keys() - {"captions", "speech", "speech_model"}}):
        # The options are then for the whole corpus, and so for the videos that were named one by one too.
        earlier = map(BuildOptions.of, workspace.record.earlier)
        workspace.remember(
            earlier=[BuildOptions.following(each, shared | {"corpus": "folder", "root": each.root}) for each in earlier]
        )
    if not benchmark:
        return options
    if benchmark.root != options.root:
        raise UsageError(
            f"The workspace {workspace.shown()} holds another corpus ({benchmark.corpus}, from {benchmark.root}). "
            "Name a new workspace with -w. If the corpus has moved, run `sslsdata build-benchmark` again."
        )
    # Other captions than the benchmark's are cues.
    return replace(options, labelled=benchmark.labelled and options.captions == benchmark.captions)
