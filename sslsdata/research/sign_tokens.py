"""Divides pairs into signs, by any of the three sources of tags, and writes signs.parquet and tokens/."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from sslsdata.errors import BadFileError, SslsdataError
from sslsdata.messages import Outcome, counted, track
from sslsdata.records import Pair, Piece, Rejection, to_frames, to_seconds
from sslsdata.research.options import TokenizeOptions
from sslsdata.research.signs import UNKNOWN, SignFiles, frame_rows, holds_no_sign, rule_tags, segment_edges, sign_tokens
from sslsdata.runner.workers import own_device
from sslsdata.store import shards
from sslsdata.store.cache import Cache
from sslsdata.store.features import FeatureStore, current_features, describe_features
from sslsdata.store.keys import key_of
from sslsdata.store.rejected import describe_rejections, write_rejected
from sslsdata.store.signs import Segments, forget_signs, tokens_folder, write_signs
from sslsdata.store.workspace import Workspace

NO_TAGGER = "none"


def settle_source(workspace: Workspace, options: TokenizeOptions) -> TokenizeOptions:
    """Return the options that decide the segments, in a form that holds from any folder."""
    if options.tags:
        return TokenizeOptions(tags=options.tags.resolve(), tier=options.tier, fallback_frames=options.fallback_frames)
    tagger = str(options.tagger or workspace.record.tagger or NO_TAGGER)
    tagger = tagger if tagger == NO_TAGGER else str(Path(tagger).expanduser().resolve())
    return TokenizeOptions(tagger=tagger, fallback_frames=options.fallback_frames)


class SignFinder:
    """Takes tags from `files`, from a trained `tagger`, or else from the built-in rule. `source` says which.

    `options` come from `settle_source`.
    """

    def __init__(
        self,
        workspace: Workspace,
        options: TokenizeOptions,
        pieces: Sequence[Piece],
        pairs: Sequence[Pair],
        gpus: int | None,
    ) -> None:
        self._workspace, self._options, self._pieces = workspace, options, {each.piece_id: each for each in pieces}
        self.files, self.tagger = None, None
        self.source = "the built-in rule on changes in the features, which knows nothing of signs"
        if options.tags:
            self.files = SignFiles(options.tags, options.tier, pieces, [pair.id for pair in pairs])
            self.source = f"the tags in {options.tags.name}"
        elif options.tagger != NO_TAGGER:
            from sslsdata.research.tagger import load_tagger

            self.tagger = load_tagger(path := Path(str(options.tagger)), own_device(gpus))
            self.source = f"the tagger {path.name} (digest {self.tagger.digest[:12]})"
        self.description = f"{self.source}, with fallback segments of {options.fallback_frames} frames"

    def find(self, pairs: Sequence[Pair]) -> tuple[dict[str, Segments], dict[str, str]]:
        """Return the segments by pair id, and by video why a pair of it has none."""
        current = current_features(self._workspace)
        store = FeatureStore(self._workspace, self.tagger.network.features) if self.tagger else current
        features, tagged = current.entries(self._pieces.values()), store.entries(self._pieces.values())

        @lru_cache(1)
        def piece_tags(piece_id: str) -> np.ndarray:
            piece, tagger = self._pieces[piece_id], self.tagger
            if self.files:
                return self.files.piece_tags(piece)
            if not tagger or not (entry := tagged.get(piece_id)):
                wanted = describe_features(store.spec)
                raise BadFileError(f"the tagger reads {wanted}. Import those, or give --tagger none")
            cache, key = Cache(self._workspace, "tags"), key_of("tags", tagger.digest, entry.key)
            return np.array(cache.get(key, lambda: tagger.tags(entry.mapped(), piece.frames).tolist()), np.int8)

        def pair_tags(pair: Pair) -> np.ndarray:
            if pair.piece_id not in features:
                raise BadFileError("it has no features. Run `sslsdata extract-features`")
            span = pair.span_in(piece := self._pieces[pair.piece_id])
            if not (self.files or self.tagger):
                return rule_tags(frame_rows(features[pair.piece_id], current.spec, span))
            # A file that is named after a pair wins over one for its whole video.
            if self.files and (own := self.files.pair_tags(pair, piece)) is not None:
                return own
            tags = piece_tags(pair.piece_id)[span.start : span.end]
            if len(untagged := np.flatnonzero(tags == UNKNOWN)):
                seconds = pair.start + to_seconds(untagged[0])
                raise BadFileError(f"{self._options.tags} has no tags for it, at {seconds:.2f} s")
            return tags

        signs, reasons = {}, dict[str, str]()
        for pair in track(pairs, "Finding signs", len(pairs)):
            try:
                edges = segment_edges(tags := pair_tags(pair), self._options.fallback_frames)
                signs[pair.id] = Segments(edges + to_frames(pair.start), holds_no_sign(tags, edges))
            except BadFileError as error:
                reasons.setdefault(pair.video, str(error))
        return signs, reasons


def tokenize_pairs(
    workspace: Workspace, pieces: Mapping[str, Piece], pairs: Sequence[Pair], finder: SignFinder
) -> tuple[dict[str, Segments], Outcome]:
    """Store the pairs' segments and tokens, and return the segments by pair id. A pair without any is a failure."""
    signs, reasons = finder.find(pairs)
    failed = [Rejection(video, None, f"no tokens: {reason}") for video, reason in reasons.items()]
    if not signs:
        raise SslsdataError("\n".join(["No pair could be tokenized.", *describe_rejections(failed)]))
    store, folder = current_features(workspace), tokens_folder(workspace)
    features = store.entries(pieces.values())

    def metadata(pair: Pair) -> dict[str, object]:
        made_from = key_of("tokens", features[pair.piece_id].key, signs[pair.id].edges.tolist())
        return {"text": pair.text, "source": pair.video, "split": pair.split, "made_from": made_from}

    def sample(pair: Pair) -> shards.Sample:
        edges = signs[pair.id].edges - pieces[pair.piece_id].offset
        return shards.Sample(pair.id, sign_tokens(features[pair.piece_id], store.spec, edges), wanted[pair.id])

    forget_signs(workspace)
    wanted = {pair.id: metadata(pair) for pair in pairs if pair.id in signs}
    shards.prune(workspace, folder, lambda entry: entry.metadata == wanted.get(entry.key))
    stored = shards.read_index(workspace, folder)
    missing = [pair for pair in pairs if pair.id in signs and pair.id not in stored]
    shards.write_shards(folder, track(map(sample, missing), "Writing tokens", len(missing)))
    write_rejected(workspace, "tokenize-signs", failed)
    write_signs(workspace, signs, finder.description)
    line = f"Tokenized {len(signs):,} of {counted(len(pairs), 'pair')}: {len(missing):,} anew."
    return signs, Outcome((line, *describe_rejections(failed)), len(failed))
