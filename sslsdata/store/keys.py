"""Keys and names. An item's key is a hash of its stage, the options that change it and the inputs that it reads."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import Field, fields
from fractions import Fraction
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from sslsdata.options import Options
from sslsdata.records import Clip, File, Piece

_NAME_LENGTH = 48


def key_of(stage: str, *inputs: object) -> str:
    """Inputs are JSON values and dataclasses. A `File` counts by its digest, and `Options` by `for_key`."""
    return hashlib.sha256(_ENCODER.encode([stage, *inputs]).encode()).hexdigest()[:32]


def digest_of(path: Path) -> str:
    """SHA-256 of a file, or of the files of a folder in order of name."""
    if path.is_dir():
        return key_of("folder", [(file.name, digest_of(file)) for file in sorted(path.iterdir()) if file.is_file()])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def frames_of(clips: Iterable[Clip]) -> list[object]:
    """All that decides which frames the clips show, for use in a key."""
    return [(clip.video, clip.span, clip.box) for clip in clips]


@lru_cache(maxsize=64)
def safe_name(name: str) -> str:
    """A readable, unique form of a name that any file system, shell or WebDataset reader takes as it is."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    readable = "_".join(re.findall("[A-Za-z0-9]+", letters))[:_NAME_LENGTH] or "video"
    return f"{readable}-{key_of('name', name)[:10]}"


def pair_id(identity: str, text: str, occurrence: int) -> str:
    """Names a sentence by its text rather than its position, so that editing another caption changes nothing."""
    return f"{safe_name(identity)}-{key_of('sentence', text, occurrence)[:12]}"


def fits_text(name: str, text: str, index: int) -> bool:
    """Whether a pair's id was made from this text. One of another form fits any."""
    if not (own := re.search(r"-([0-9a-f]{12})$", name)):
        return True
    # A segment without text is counted by its index, and a sentence by the equal ones before it.
    occurrences = chain((0, index), range(1, index))
    return any(key_of("sentence", text, occurrence).startswith(own[1]) for occurrence in occurrences)


def sentence_ids(pieces: Iterable[Piece]) -> dict[str, list[str]]:
    """By `piece_id`, the pair id of each sentence. Give all pieces: repeats of a text are counted over a video."""
    seen: Counter[tuple[str, str]] = Counter()
    ids: dict[str, list[str]] = {}
    for piece in sorted(pieces, key=lambda piece: piece.offset):
        ids[piece.piece_id] = []
        for sentence in piece.sentences:
            ids[piece.piece_id].append(pair_id(piece.identity, sentence.text, seen[piece.video, sentence.text]))
            seen[piece.video, sentence.text] += 1
        if piece.released:
            ids[piece.piece_id] = [each.id for each in piece.released]
    return ids


def _as_json(value: Any) -> object:
    if isinstance(value, File):
        return value.digest
    if isinstance(value, Options):
        return value.for_key()
    if type(value) is Fraction:
        return str(value)
    return {each.name: getattr(value, each.name) for each in _fields(type(value))}


_fields: Callable[[Any], tuple[Field[Any], ...]] = cache(fields)
_ENCODER = json.JSONEncoder(default=_as_json, sort_keys=True, check_circular=False)
