"""Make annotated spans disjoint, so that every frame belongs to one sentence at most."""

from collections.abc import Sequence

from sslsdata.records import Span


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
