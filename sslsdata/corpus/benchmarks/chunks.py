"""Cut one long annotated recording into pieces, only ever between sentences."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from sslsdata.corpus.benchmarks.layout import (
    Annotation,
    Layout,
    by_recording,
    measure_recordings,
    unlabelled_spans,
    usable,
)
from sslsdata.corpus.captions.cues import too_short
from sslsdata.corpus.contents import Corpus, Measure, separate
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import BadFileError, Cause
from sslsdata.records import Clip, Piece, Rejection, Span, to_frames, to_seconds

# A longer gap between sentences is an unannotated stretch, and is left out.
LONGEST_PAUSE = to_frames(10)
# Where a row is missing, a longer gap may hold its signing.
LONGEST_PAUSE_AT_A_MISSING_ROW = to_frames(1)
# A sentence may be listed as ending this long after its video does.
END_TOLERANCE = to_frames(0.5)
# Lead-in and tail vary within these bounds, since a fixed length would give the outer sentence edges away.
MARGINS = range(to_frames(1), to_frames(3))
MARGINS_AT_A_MISSING_ROW = range(to_frames(0.1), to_frames(0.5))


@dataclass(frozen=True, slots=True)
class TimedRow:
    """A row and its span on the clock of its recording. The flags tell of rows that are missing next to it."""

    row: Annotation
    span: Span
    missing_before: bool = False
    missing_after: bool = False


def chunk(
    name: str,
    rows: Sequence[TimedRow],
    recording: Clip | BadFileError | None,
    *,
    split: str,
    longest: int,
    unlabelled: Sequence[Span] = (),
) -> Corpus:
    """The pieces of one recording, of `longest` frames at most unless a single sentence is longer.

    `recording` is the whole video, the reason why there is none, or None in a dry run.
    `unlabelled` is signing whose rows were dropped. No piece shows it as a pause.
    """
    if isinstance(recording, BadFileError):
        return Corpus(
            (), tuple(timed.row.rejection(str(recording), failed=True, code=recording.code) for timed in rows)
        )
    end = recording.span.end if recording else math.inf
    kept, rejected, dropped = _disjoint(rows, end)
    pieces = []
    index = 0
    for stretch, edges in _stretches(kept, [*unlabelled, *dropped], end):
        for first, last in _partition(edges, longest):
            members = stretch[first:last]
            span = _within(longest, Span(edges[first], edges[last]), members)
            clip = replace(recording, span=span) if recording else Clip(name, span)
            sentences = tuple(
                timed.row.sentence(index + offset, timed.span.shifted(-span.start))
                for offset, timed in enumerate(members)
            )
            pieces.append(Piece(f"{name}_{span.start:06d}", name, split, (clip,), sentences))
            index += len(members)
    return Corpus(tuple(pieces), tuple(rejected))


def chunk_corpus(
    options: BuildOptions,
    layout: Layout,
    annotations: Sequence[Annotation],
    measure: Measure | None,
    *,
    split_of: Callable[[Annotation], str],
    timed: Callable[[list[Annotation], list[Rejection]], list[TimedRow]],
) -> Corpus:
    """`timed` gives the rows of one video that can be used, and rejects the others."""
    rejected: list[Rejection] = []
    sound, longest = usable(annotations, rejected), to_frames(options.max_seconds)
    videos, unlabelled = by_recording(sound), unlabelled_spans(annotations, sound)
    found = measure_recordings(options.root, layout, videos, measure) if measure else {}
    parts = [
        chunk(
            name,
            timed(rows, rejected),
            found.get(name),
            split=split_of(rows[0]),
            longest=longest,
            unlabelled=unlabelled[name],
        )
        for name, rows in videos.items()
    ]
    rejected += [rejection for part in parts for rejection in part.rejected]
    return Corpus(tuple(piece for part in parts for piece in part.pieces), tuple(rejected))


def _disjoint(rows: Sequence[TimedRow], end: float) -> tuple[list[TimedRow], list[Rejection], list[Span]]:
    """The rows that fit the video, disjoint and in time order; the others' rejections; and their spans."""
    uses = Counter(timed.span for timed in rows)
    late = [timed.span.start >= end or timed.span.end > end + END_TOLERANCE for timed in rows]
    fitting, rejected, dropped = [], [], []
    for timed, is_late in zip(rows, late, strict=True):
        if is_late:
            # The tables have a few such rows. Where most are, the file is cut short or its rate is wrong.
            reason = (
                f"the sentence ends at {to_seconds(timed.span.end):.2f} s, "
                f"past the video's end at {to_seconds(end):.2f} s"
            )
            rejected.append(timed.row.rejection(reason, failed=sum(late) > len(rows) / 2, code=Cause.OUTSIDE_VIDEO))
            dropped.append(timed.span)
        elif uses[timed.span] > 1:
            rejected.append(timed.row.rejection("another sentence has the very same times", failed=False))
            dropped.append(timed.span)
        elif timed.span.length > 0 and (haste := too_short(timed.row.text, to_seconds(timed.span.length))):
            rejected.append(timed.row.rejection(haste, failed=False))
            dropped.append(timed.span)
        else:
            fitting.append(timed)

    kept = []
    spans = [Span(max(timed.span.start, 0), int(min(timed.span.end, end))) for timed in fitting]
    for timed, given, span in zip(fitting, spans, separate(spans), strict=True):
        if span:
            kept.append(timed if span == timed.span else replace(timed, span=span))
        else:
            reason = "lies inside another" if given.length > 0 else "does not last a frame"
            rejected.append(timed.row.rejection(f"the sentence {reason}", failed=False))
    return sorted(kept, key=lambda timed: timed.span), rejected, dropped


def _stretches(rows: list[TimedRow], unlabelled: list[Span], end: float) -> list[tuple[list[TimedRow], list[int]]]:
    """Runs of sentences with only pauses between, each with the frames before, between and after its sentences."""
    runs = [[row] for row in rows[:1]]
    for before, after in pairwise(rows):
        gap = Span(before.span.end, after.span.start)
        missing = before.missing_after or after.missing_before
        longest_pause = LONGEST_PAUSE_AT_A_MISSING_ROW if missing else LONGEST_PAUSE
        if gap.length > longest_pause or any(gap.intersection(span) for span in unlabelled):
            runs.append([])
        runs[-1].append(after)

    stretches = []
    earliest = 0
    for number, run in enumerate(runs):
        first, last = run[0], run[-1]
        latest = (last.span.end + runs[number + 1][0].span.start) // 2 if number + 1 < len(runs) else end
        start = max(
            first.span.start - _margin(f"before {first.row.id}", first.missing_before),
            earliest,
            *(min(span.end, first.span.start) for span in unlabelled if span.start < first.span.start),
        )
        stop = min(
            last.span.end + _margin(f"after {last.row.id}", last.missing_after),
            latest,
            *(max(span.start, last.span.end) for span in unlabelled if span.end > last.span.end),
        )
        middles = [(before.span.end + after.span.start) // 2 for before, after in pairwise(run)]
        earliest = int(stop)
        stretches.append((run, [start, *middles, earliest]))
    return stretches


def _margin(seed: str, at_a_missing_row: bool) -> int:
    choices = MARGINS_AT_A_MISSING_ROW if at_a_missing_row else MARGINS
    return choices[int.from_bytes(hashlib.sha256(seed.encode()).digest()[:4]) % len(choices)]


def _partition(edges: list[int], longest: int) -> list[tuple[int, int]]:
    """Pairs of positions in `edges`: the fewest pieces that fit, and of those the most even."""
    best = [(0, 0, 0)]  # For each edge: pieces so far, the sum of their squared lengths, and the edge before.
    for last in range(1, len(edges)):
        options: list[tuple[int, int, int]] = []
        for first in range(last - 1, -1, -1):
            length = edges[last] - edges[first]
            if length > longest and options:
                break
            options.append((best[first][0] + 1, best[first][1] + length**2, first))
        best.append(min(options))
    cuts = [len(edges) - 1]
    while cuts[-1]:
        cuts.append(best[cuts[-1]][2])
    return list(pairwise(reversed(cuts)))


def _within(longest: int, span: Span, members: list[TimedRow]) -> Span:
    """The span with its lead-in and tail shortened, where only they make it too long."""
    excess = span.length - longest
    lead_in, tail = members[0].span.start - span.start, span.end - members[-1].span.end
    if not 0 < excess <= lead_in + tail:
        return span
    start = span.start + excess * lead_in // (lead_in + tail)
    return Span(start, start + longest)
