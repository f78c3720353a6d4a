"""Cut one long annotated recording into pieces, only ever between sentences."""

import hashlib
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from sslsdata.corpus.benchmarks.layout import Annotation, Layout, usable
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


def chunk(
    rows: Sequence[Annotation], recording: Clip | None, *, split: str, longest: int, unlabelled: Sequence[Span] = ()
) -> Corpus:
    """The pieces of one recording, of `longest` frames at most unless a single sentence is longer.

    `recording` is None in a dry run. `unlabelled` is signing whose rows were dropped. No piece shows it as a pause.
    """
    end = recording.span.end if recording else math.inf
    kept, rejected, dropped = _disjoint(rows, end)
    pieces, indices = [], itertools.count()
    for stretch, edges in _stretches(kept, [*unlabelled, *dropped], end):
        for first, last in _partition(edges, longest):
            members, name = stretch[first:last], stretch[0].recording
            span = _within(longest, Span(edges[first], edges[last]), members)
            clip = replace(recording, span=span) if recording else Clip(name, span)
            sentences = tuple(row.sentence(next(indices), row.span.shifted(-span.start)) for row in members)
            pieces.append(Piece(f"{name}_{span.start:06d}", name, split, (clip,), sentences))
    return Corpus(tuple(pieces), tuple(rejected))


def chunk_corpus(
    options: BuildOptions,
    layout: Layout,
    annotations: Sequence[Annotation],
    measure: Measure | None,
    split_of: Callable[[Annotation], str],
    select: Callable[[list[Annotation], list[Rejection]], list[Annotation]] = lambda rows, rejected: rows,
) -> Corpus:
    """`select` returns the rows of one video whose times are true, and adds the others to the rejections."""
    pieces, rejected, videos, unlabelled = list[Piece](), list[Rejection](), defaultdict(list), defaultdict(list)
    sound = {row.id: row for row in usable(annotations, rejected)}
    for row in annotations:
        if row.id not in sound:
            unlabelled[row.recording].append(row.span)
        elif row is sound[row.id]:
            videos[row.recording].append(row)
    recordings = layout.recordings(options.root, videos, measure) if measure else {}
    for name, rows in sorted(videos.items()):
        split, rows, longest = split_of(rows[0]), select(rows, rejected), to_frames(options.max_seconds)
        if isinstance(recording := recordings.get(name), BadFileError):
            rejected += [row.rejection(str(recording), failed=True, code=recording.code) for row in rows]
        else:
            part = chunk(rows, recording, split=split, longest=longest, unlabelled=unlabelled[name])
            pieces += part.pieces
            rejected += part.rejected
    return Corpus(tuple(pieces), tuple(rejected))


def _disjoint(rows: Sequence[Annotation], end: float) -> tuple[list[Annotation], list[Rejection], list[Span]]:
    """The rows that fit the video, disjoint and in time order; the others' rejections; and their spans."""
    uses = Counter(row.span for row in rows)
    late = {row.id for row in rows if row.span.start >= end or row.span.end > end + END_TOLERANCE}
    fitting, kept, rejected = [], [], []
    for row in rows:
        if row.id in late:
            reason = f"it ends at {to_seconds(row.span.end):.2f} s, past the video's end at {to_seconds(end):.2f} s"
            # The tables have a few such rows. Where most are, the file is cut short or its rate is wrong.
            rejected.append(row.rejection(reason, failed=len(late) > len(rows) / 2, code=Cause.OUTSIDE_VIDEO))
        elif uses[row.span] > 1:
            rejected.append(row.rejection("another sentence has the very same times"))
        elif row.span.length > 0 and (haste := too_short(row.text, to_seconds(row.span.length))):
            rejected.append(row.rejection(haste))
        else:
            fitting.append(row)
    spans = [Span(max(row.span.start, 0), int(min(row.span.end, end))) for row in fitting]
    for row, given, span in zip(fitting, spans, separate(spans), strict=True):
        if span:
            kept.append(replace(row, span=span))
        else:
            reason = "lies inside another" if given.length > 0 else "does not last a frame"
            rejected.append(row.rejection(f"the sentence {reason}"))
    return sorted(kept, key=lambda row: row.span), rejected, list(uses.keys() - {row.span for row in fitting})


def _stretches(
    rows: list[Annotation], unlabelled: list[Span], end: float
) -> Iterator[tuple[list[Annotation], list[int]]]:
    """Runs of sentences with only pauses between, each with the frames before, between and after its sentences."""
    runs = [[row] for row in rows[:1]]
    for before, after in pairwise(rows):
        gap = Span(before.span.end, after.span.start)
        missing = before.missing_after or after.missing_before
        longest_pause = LONGEST_PAUSE_AT_A_MISSING_ROW if missing else LONGEST_PAUSE
        if gap.length > longest_pause or any(gap.intersection(span) for span in unlabelled):
            runs.append([])
        runs[-1].append(after)
    earliest = 0
    for number, run in enumerate(runs):
        first, last = run[0], run[-1]
        latest = (last.span.end + runs[number + 1][0].span.start) // 2 if number + 1 < len(runs) else end
        start = max(
            first.span.start - _margin(f"before {first.id}", first.missing_before),
            earliest,
            *(min(span.end, first.span.start) for span in unlabelled if span.start < first.span.start),
        )
        stop = min(
            last.span.end + _margin(f"after {last.id}", last.missing_after),
            latest,
            *(max(span.start, last.span.end) for span in unlabelled if span.end > last.span.end),
        )
        middles = [(before.span.end + after.span.start) // 2 for before, after in pairwise(run)]
        earliest = int(stop)
        yield run, [start, *middles, earliest]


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


def _within(longest: int, span: Span, members: list[Annotation]) -> Span:
    """The span with its lead-in and tail shortened, where only they make it too long."""
    excess = span.length - longest
    lead_in, tail = members[0].span.start - span.start, span.end - members[-1].span.end
    if not 0 < excess <= lead_in + tail:
        return span
    start = span.start + excess * lead_in // (lead_in + tail)
    return Span(start, start + longest)
