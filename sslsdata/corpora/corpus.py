"""What every corpus reader is given, and what it gives back."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sslsdata.records import Clip, Piece, Rejection
from sslsdata.video.subtitles import Track

# Takes each recording's name and its video, or None where no video was found. Gives for each name the whole
# recording as a clip, or the reason why it cannot be used. Imported features may stand in for the video.
Measure = Callable[[Mapping[str, Path | None]], Mapping[str, Clip | str]]
# Gives each video's subtitle tracks, or the reason why it cannot be opened.
ReadTracks = Callable[[Collection[Path]], Mapping[Path, Sequence[Track] | str]]


@dataclass(frozen=True)
class Corpus:
    """Every sentence of the input is in one piece or in one rejection. `notes` say what was assumed about files."""

    pieces: tuple[Piece, ...]
    rejected: tuple[Rejection, ...]
    notes: tuple[str, ...] = ()
