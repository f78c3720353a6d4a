"""Writes signs.parquet and tokens/, from any of the three sources of tags."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from sslsdata.alignment.labels import nearest_rows
from sslsdata.errors import BadFileError, SslsdataError
from sslsdata.messages import Outcome, counted, track
from sslsdata.records import FeatureSpec, Pair, Piece, Rejection, to_frames, to_seconds
from sslsdata.research.options import TokenizeOptions
from sslsdata.research.signs import UNKNOWN, SignFiles, holds_no_sign, rule_tags, segment_edges, segment_means
from sslsdata.runner.workers import own_device
from sslsdata.store import shards
from sslsdata.store.cache import Cache
from sslsdata.store.features import FeatureStore, current_features, describe_features
from sslsdata.store.keys import key_of
from sslsdata.store.rejected import describe_rejections, write_rejected
from sslsdata.store.signs import Segments, forget_signs, tokens_folder, write_signs
from sslsdata.store.workspace import Workspace

NO_TAGGER = "none"
STAGE = "tokenize-signs"


class TagSource:
    """The built-in rule, and the base of the other sources."""

    description = "the built-in rule on changes in the features, which knows nothing of signs"

    def tags(self, piece: Piece, pair: Pair, frame_features: np.ndarray) -> np.ndarray:
        """Return a tag for each row of the pair's (frames, dimensions), or raise BadFileError."""
        return rule_tags(frame_features)


class FileTags(TagSource):
    """Another tool's or a person's. A file that is named after a pair wins over one for its whole video."""

    def __init__(self, path: Path, tier: str | None, pieces: Sequence[Piece], pairs: Sequence[Pair]) -> None:
        self._path, self.files = path, SignFiles(path, tier, pieces, pairs)
        self.description = f"the tags in {path.resolve().name}"
        self._by_piece: dict[str, np.ndarray] = {}

    def tags(self, piece: Piece, pair: Pair, frame_features: np.ndarray) -> np.ndarray:
        if (own := self.files.pair_tags(pair, piece)) is not None:
            return own
        if piece.piece_id not in self._by_piece:
            self._by_piece = {piece.piece_id: self.files.piece_tags(piece)}
        found = self._by_piece[piece.piece_id][pair.span_in(piece).start :][: len(frame_features)]
        if len(untagged := np.flatnonzero(found == UNKNOWN)):
            raise BadFileError(f"{self._path} has no tags for it, at {pair.start + to_seconds(untagged[0]):.2f} s")
        return found


class ModelTags(TagSource):
    """A trained tagger reads whole pieces, in the kind of features that it was trained on."""

    def __init__(self, workspace: Workspace, path: Path, gpus: int | None) -> None:
        from sslsdata.research.tagger import load_tagger

        self._tagger = load_tagger(path)
        self._tagger.network.to(own_device(gpus))
        self.description = f"the tagger {path.name} (digest {self._tagger.digest[:12]})"
        self.store = FeatureStore(workspace, self._tagger.network.features)
        self._by_piece: dict[str, np.ndarray] = {}

    @cached_property
    def _stored(self) -> dict[str, shards.Entry]:
        return self.store.index()

    def tags(self, piece: Piece, pair: Pair, frame_features: np.ndarray) -> np.ndarray:
        if piece.piece_id not in self._by_piece:
            if not (entry := self._stored.get(self.store.key(piece))):
                raise BadFileError(
                    f"the tagger reads {describe_features(self.store.spec)}. Import those, or give --tagger none"
                )
            cache, key = Cache(self.store.workspace, "tags"), key_of("tags", self._tagger.digest, entry.key)
            tags = cache.get(key, lambda: self._tagger.tags(entry.mapped(), piece.frames).tolist())
            self._by_piece = {piece.piece_id: np.array(tags, np.int8)}
        return self._by_piece[piece.piece_id][pair.span_in(piece).start :][: len(frame_features)]


def settle_source(workspace: Workspace, options: TokenizeOptions) -> TokenizeOptions:
    """Return the options that decide the segments, in a form that holds from any folder."""
    if options.tags:
        return TokenizeOptions(tags=options.tags.resolve(), tier=options.tier, fallback_frames=options.fallback_frames)
    tagger = str(options.tagger or workspace.record.tagger or NO_TAGGER)
    tagger = tagger if tagger == NO_TAGGER else str(Path(tagger).expanduser().resolve())
    return TokenizeOptions(tagger=tagger, fallback_frames=options.fallback_frames)


def tag_source(
    workspace: Workspace, settled: TokenizeOptions, pieces: Sequence[Piece], pairs: Sequence[Pair], gpus: int | None
) -> TagSource:
    if settled.tags:
        return FileTags(settled.tags, settled.tier, pieces, pairs)
    return TagSource() if settled.tagger == NO_TAGGER else ModelTags(workspace, Path(str(settled.tagger)), gpus)


def tokenize_pairs(
    workspace: Workspace, pieces: Sequence[Piece], pairs: Sequence[Pair], source: TagSource, fallback_frames: int
) -> tuple[dict[str, Segments], Outcome]:
    """Store the pairs' segments and tokens, and return the segments by pair id. A pair without any is a failure."""
    store = current_features(workspace)
    features, by_id = store.entries(pieces), {piece.piece_id: piece for piece in pieces}
    signs, reasons = find_segments(pieces, pairs, features, store.spec, source, fallback_frames)
    failed = [Rejection(video, None, f"no tokens: {reason}") for video, reason in reasons.items()]
    if not signs:
        raise SslsdataError("\n".join(["No pair could be tokenized.", *describe_rejections(failed)]))

    forget_signs(workspace)
    written = _write_tokens(workspace, by_id, [pair for pair in pairs if pair.id in signs], signs, features, store.spec)
    write_rejected(workspace, STAGE, failed)
    write_signs(workspace, signs, f"{source.description}, with fallback segments of {fallback_frames} frames")
    lines = [
        f"Tokenized {len(signs):,} of {counted(len(pairs), 'pair')}: {written:,} anew.",
        *describe_rejections(failed),
    ]
    return signs, Outcome(tuple(lines), len(failed), {"tokens": written})


def find_segments(
    pieces: Sequence[Piece],
    pairs: Sequence[Pair],
    features: Mapping[str, shards.Entry],
    spec: FeatureSpec,
    source: TagSource,
    fallback_frames: int,
) -> tuple[dict[str, Segments], dict[str, str]]:
    """Return the segments by pair id, and by video why a pair of it has none. `features` are by `piece_id`."""
    by_id, own_pairs = {piece.piece_id: piece for piece in pieces}, defaultdict(list)
    for pair in pairs:
        own_pairs[pair.piece_id].append(pair)
    signs: dict[str, Segments] = {}
    reasons: dict[str, str] = {}
    for piece_id, own in track(own_pairs.items(), "Finding signs", len(own_pairs)):
        if piece_id not in features:
            reasons.setdefault(own[0].video, "it has no features. Run `sslsdata extract-features`")
            continue
        piece, rows = by_id[piece_id], features[piece_id].mapped()
        for pair in own:
            try:
                tags = source.tags(piece, pair, rows[nearest_rows(pair.span_in(piece), spec, len(rows))])
            except BadFileError as error:
                reasons.setdefault(pair.video, str(error))
                continue
            edges = segment_edges(tags, fallback_frames)
            signs[pair.id] = Segments(edges + to_frames(pair.start), holds_no_sign(tags, edges))
    return signs, reasons


def _write_tokens(
    workspace: Workspace,
    pieces: Mapping[str, Piece],
    pairs: Sequence[Pair],
    signs: Mapping[str, Segments],
    features: Mapping[str, shards.Entry],
    spec: FeatureSpec,
) -> int:
    def metadata(pair: Pair) -> dict[str, object]:
        made_from = key_of("tokens", features[pair.piece_id].key, signs[pair.id].edges.tolist())
        return {"text": pair.text, "source": pair.video, "split": pair.split, "made_from": made_from}

    def tokens(pair: Pair) -> np.ndarray:
        rows, edges = features[pair.piece_id].mapped(), signs[pair.id].edges
        return segment_means(rows[nearest_rows(pair.span_in(pieces[pair.piece_id]), spec, len(rows))], edges - edges[0])

    folder, wanted = tokens_folder(workspace), {pair.id: metadata(pair) for pair in pairs}
    shards.prune(workspace, folder, lambda entry: entry.metadata == wanted.get(entry.key))
    stored = shards.read_index(workspace, folder)
    missing = [pair for pair in pairs if pair.id not in stored]
    samples = (shards.Sample(pair.id, tokens(pair), wanted[pair.id]) for pair in missing)
    shards.write_shards(folder, track(samples, "Writing tokens", len(missing)))
    return len(missing)
