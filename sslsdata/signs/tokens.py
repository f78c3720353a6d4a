"""Writes signs.parquet and tokens/. A pair whose segments and features are as they were keeps its tokens."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sslsdata.errors import BadFileError, SslsdataError
from sslsdata.outcome import Outcome, counted
from sslsdata.progress import track
from sslsdata.records import FeatureSpec, Pair, Piece, Rejection, to_frames
from sslsdata.segmentation.rows import nearest_rows
from sslsdata.signs.sources import TagSource
from sslsdata.signs.storage import Segments, forget_signs, tokens_folder, write_signs
from sslsdata.signs.tags import holds_no_sign, segment_edges, segment_means
from sslsdata.store import shards
from sslsdata.store.features import current_features
from sslsdata.store.keys import key_of
from sslsdata.store.rejected import describe_rejections, write_rejected
from sslsdata.store.workspace import Workspace

STAGE = "tokenize-signs"


def tokenize_pairs(
    workspace: Workspace, pieces: Sequence[Piece], pairs: Sequence[Pair], source: TagSource, fallback_frames: int
) -> tuple[dict[str, Segments], Outcome]:
    """The segments by pair id. A pair without features or tags has none, and is a failure."""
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
    """The segments by pair id, and by video why a pair of it has none. `features` are by `piece_id`."""
    by_id, own_pairs = {piece.piece_id: piece for piece in pieces}, defaultdict(list)
    for pair in pairs:
        own_pairs[pair.piece_id].append(pair)
    signs: dict[str, Segments] = {}
    reasons: dict[str, str] = {}
    for piece_id, own in track(own_pairs.items(), "Finding signs", len(own_pairs)):
        for pair, result in _segment(by_id[piece_id], own, features.get(piece_id), spec, source, fallback_frames):
            if isinstance(result, Segments):
                signs[pair.id] = result
            else:
                reasons.setdefault(pair.video, result)
    return signs, reasons


def _segment(
    piece: Piece,
    pairs: Sequence[Pair],
    features: shards.Entry | None,
    spec: FeatureSpec,
    source: TagSource,
    fallback_frames: int,
) -> Iterator[tuple[Pair, Segments | str]]:
    try:
        if features is None:
            raise BadFileError("it has no features. Run `sslsdata extract-features`")
        rows, tags_of = features.mapped(), source.for_piece(piece)
    except BadFileError as error:
        yield from ((pair, str(error)) for pair in pairs)
        return
    for pair in pairs:
        try:
            tags = tags_of(pair, rows[nearest_rows(pair.span_in(piece), spec, len(rows))])
        except BadFileError as error:
            yield pair, str(error)
            continue
        edges = segment_edges(tags, fallback_frames)
        yield pair, Segments(edges + to_frames(pair.start), holds_no_sign(tags, edges))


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
