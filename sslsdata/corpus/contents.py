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
    kept, last = dict[int, Span](), None
    for position, span in sorted(enumerate(spans), key=lambda each: (each[1].start, -each[1].end)):
        if span.length > 0 and (last is None or span.end > kept[last].end):
            # Starts and ends both rise among these, so the middles rise too and no span is cut down to nothing.
            if last is not None and span.start < kept[last].end:
                middle = (span.start + kept[last].end) // 2
                kept[last], span = Span(kept[last].start, middle), Span(middle, span.end)
            kept[position], last = span, position
    return [kept.get(position) for position in range(len(spans))]
