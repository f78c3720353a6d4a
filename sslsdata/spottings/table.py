"""A user's table of spottings."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sslsdata.captions.tables import Row, read_table
from sslsdata.corpora.folder.files import VideoNames
from sslsdata.errors import BadFileError, UsageError
from sslsdata.outcome import counted
from sslsdata.records import Piece, to_frames
from sslsdata.spottings.words import Spotting

_REQUIRED = {"video": ["video", "video_name", "file"], "time": ["time", "seconds"], "word": ["word", "gloss", "sign"]}
_OPTIONAL = {"probability": ["probability", "prob", "confidence", "score"]}


def read_spottings(path: Path, pieces: Sequence[Piece]) -> dict[str, list[Spotting]]:
    """By `piece_id`. The table names recordings, and its times count from their first picture."""
    listed = defaultdict(list)
    try:
        for row in read_table(path, required=_REQUIRED, optional=_OPTIONAL):
            if not row["word"]:
                raise BadFileError(f"line {row.line} has no word")
            listed[row["video"]].append(Spotting(to_frames(row.seconds("time")), row["word"], _probability(row)))
    except BadFileError as error:
        raise UsageError(f"--spottings {path}: {error}") from None
    names = VideoNames((clip.name for piece in pieces for clip in piece.clips), path.parent)
    by_clip: dict[str, list[Spotting]] = defaultdict(list)
    unknown = []
    for written, spottings in listed.items():
        if (found := names.match(written, any_folder=True)) and len(found.videos) == 1:
            by_clip[found.videos[0]] += spottings
        else:
            unknown.append(written)
    if not by_clip:
        example = f", such as {unknown[0]!r}, is one of the corpus" if unknown else " is named in it"
        raise UsageError(f"--spottings {path}: no video{example}.")
    if unknown:
        print(
            f"{path.name}: no one video was found for {counted(len(unknown), 'name')}, such as {unknown[0]!r}.",
            file=sys.stderr,
        )
    return {piece.piece_id: _on_its_clock(piece, by_clip) for piece in pieces}


def _probability(row: Row) -> float:
    text = row["probability"] or "1"
    try:
        value = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        value = -1
    if not 0 <= (value := value / (100 if text.endswith("%") else 1)) <= 1:
        raise BadFileError(f"line {row.line}: the probability {text!r} is not a number from 0 to 1")
    return value


def _on_its_clock(piece: Piece, by_clip: dict[str, list[Spotting]]) -> list[Spotting]:
    found, position = [], 0
    for clip in piece.clips:
        inside = (each for each in by_clip[clip.name] if clip.span.start <= each.frame < clip.span.end)
        found += [each._replace(frame=each.frame - clip.span.start + position) for each in inside]
        position += clip.span.length
    return found
