"""What every corpus reader is given and gives back, with spans that do not overlap."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sslsdata.errors import BadFileError
from sslsdata.records import Clip, Piece, Rejection, Span
from sslsdata.video.tracks import Track

# Takes each recording's name and its video, or None where no video was found. Gives for each name the whole
# recording as a clip, or the reason why it cannot be used. Imported features may stand in for the video.
Measure = Callable[[Mapping[str, Path | None]], Mapping[str, Clip | BadFileError]]
# Gives each video's subtitle tracks, or the reason why it cannot be opened.
ReadTracks = Callable[[Collection[Path]], Mapping[Path, Sequence[Track] | BadFileError]]


@dataclass(frozen=True)
class Corpus:
    """Every sentence of the input is in one piece or in one rejection. `notes` say what was assumed about files."""

    pieces: tuple[Piece, ...]
    rejected: tuple[Rejection, ...]
    notes: tuple[str, ...] = ()


def separate(spans: Sequence[Span]) -> list[Span | None]:
    """The spans in the order given, with each overlap between neighbours split at its middle.

    A span that is empty or lies inside another gives None. Of equal spans the first is kept.
    """
    outermost: list[int] = []
    for position in sorted(range(len(spans)), key=lambda position: (spans[position].start, -spans[position].end)):
        if spans[position].length > 0 and (not outermost or spans[position].end > spans[outermost[-1]].end):
            outermost.append(position)

    # Starts and ends both rise along `outermost`, so the middles rise too and no span is cut down to nothing.
    starts = [spans[position].start for position in outermost]
    ends = [spans[position].end for position in outermost]
    for later in range(1, len(outermost)):
        if starts[later] < ends[later - 1]:
            starts[later] = ends[later - 1] = (starts[later] + ends[later - 1]) // 2

    kept = {position: Span(start, end) for position, start, end in zip(outermost, starts, ends, strict=True)}
    return [kept.get(position) for position in range(len(spans))]
