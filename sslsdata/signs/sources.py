"""The three sources of tags."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import Pair, Piece, to_seconds
from sslsdata.runner.workers import own_device
from sslsdata.signs.files import find_sign_files
from sslsdata.signs.options import TokenizeOptions
from sslsdata.signs.reader import SignReader, names_in
from sslsdata.signs.rule import rule_tags
from sslsdata.signs.tags import UNKNOWN
from sslsdata.store.cache import Cache
from sslsdata.store.features import FeatureStore, describe_features
from sslsdata.store.keys import key_of
from sslsdata.store.workspace import Workspace

NO_TAGGER = "none"

# From a pair and the features of each of its frames, a tag for each frame.
PairTags = Callable[[Pair, np.ndarray], np.ndarray]


class TagSource(Protocol):
    """`for_piece` and the function that it gives may raise BadFileError."""

    description: str

    def for_piece(self, piece: Piece) -> PairTags: ...


class RuleTags:
    description = "the built-in rule on changes in the features, which knows nothing of signs"

    def for_piece(self, piece: Piece) -> PairTags:
        return lambda pair, frame_features: rule_tags(frame_features)


class FileTags:
    """Another tool's or a person's. A file that is named after a pair wins over one for its whole video."""

    def __init__(self, path: Path, tier: str | None, pieces: Sequence[Piece], pairs: Sequence[Pair]) -> None:
        self.files = find_sign_files(path, names_in(pieces, pairs), tier=tier)
        self.description = f"the tags in {path.resolve().name}"
        self._reader = SignReader(self.files, pieces)

    def for_piece(self, piece: Piece) -> PairTags:
        whole = cache(lambda: self._reader.piece_tags(piece))

        def tags(pair: Pair, frame_features: np.ndarray) -> np.ndarray:
            if (own := self._reader.pair_tags(pair, piece)) is not None:
                return own
            span = pair.span_in(piece)
            found = whole()[span.start : span.end]
            if len(untagged := np.flatnonzero(found == UNKNOWN)):
                seconds = pair.start + to_seconds(untagged[0])
                raise BadFileError(f"{self.files.path} has no tags for it, at {seconds:.2f} s")
            return found

        return tags


class ModelTags:
    """A trained tagger reads whole pieces, in the kind of features that it was trained on."""

    def __init__(self, workspace: Workspace, path: Path, gpus: int | None) -> None:
        from sslsdata.signs.tagger.network import load_tagger

        self._tagger = load_tagger(path)
        self._tagger.network.to(own_device(gpus))
        self.description = f"the tagger {path.name} (digest {self._tagger.digest[:12]})"
        self._store, self._cache = FeatureStore(workspace, self._tagger.network.features), Cache(workspace, "tags")
        self._stored = self._store.index()
        if not self._stored:
            raise UsageError(
                f"The tagger {path} reads {describe_features(self._store.spec)}, and the workspace has none. "
                "Make them with `sslsdata extract-features`, import them, or use the built-in rule with --tagger none."
            )

    def for_piece(self, piece: Piece) -> PairTags:
        if not (entry := self._stored.get(self._store.key(piece))):
            raise BadFileError("it lacks the features that the tagger reads. Run `sslsdata extract-features`")
        key = key_of("tags", self._tagger.digest, entry.key)
        if (stored := self._cache.read(key)) is None:
            self._cache.write(key, stored := self._tagger.tags(entry.mapped(), piece.frames).tolist())
        whole = np.array(stored, np.int8)
        return lambda pair, frame_features: whole[pair.span_in(piece).start :][: len(frame_features)]


def settle_source(workspace: Workspace, options: TokenizeOptions) -> TokenizeOptions:
    """The options that decide the segments, in a form that holds from any folder."""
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
    return RuleTags() if settled.tagger == NO_TAGGER else ModelTags(workspace, Path(str(settled.tagger)), gpus)
