"""What every corpus reader is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from sslsdata.records import Clip, Piece, Rejection

# Takes each recording's name and its video, or None where no video was found. Gives for each name the whole
# recording as a clip, or the reason why it cannot be used. Imported features may stand in for the video.
Measure = Callable[[Mapping[str, Path | None]], Mapping[str, Clip | str]]


@dataclass(frozen=True)
class Corpus:
    """Every sentence of the input is in one piece or in one rejection."""

    pieces: tuple[Piece, ...]
    rejected: tuple[Rejection, ...]
