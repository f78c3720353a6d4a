"""The data card: what an export holds, and how it came to be."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from sslsdata.errors import Cause
from sslsdata.exports.contents import Contents, Item
from sslsdata.exports.parts import Part
from sslsdata.exports.selection import UNKNOWN_LICENCE, frames_of
from sslsdata.records import FROM_SPEECH, Rejection, to_seconds
from sslsdata.store.pairs import Provenance
from sslsdata.store.rejected import read_rejected
from sslsdata.store.workspace import Workspace

_BIN_STARTS_SECONDS = (0, 1, 2, 3, 4, 6, 8, 10, 15, 20, 30, 60)
_LONGEST_BAR = 40


def data_card(name: str, contents: Contents, parts: Sequence[Part], facts: Mapping[str, str], usage: str) -> str:
    lines = [
        f"# Sign-language video-sentence pairs ({name})",
        "",
        "Exported by sslsdata. The licence of the source videos and captions still applies.",
        "",
        "| split | pairs | videos | hours | mean seconds |",
        "| --- | ---: | ---: | ---: | ---: |",
        *(_counts(split, items) for split, items in [*contents.by_split(), ("all", contents.items)]),
        "",
        *(_sources(parts) if len(parts) > 1 else ()),
        "## Licences",
        "",
        "| licence | pairs | videos | hours | mean seconds |",
        "| --- | ---: | ---: | ---: | ---: |",
        *_by_licence(contents.items),
        "",
        "## Durations",
        "",
        "```",
        *_histogram(contents.items),
        "```",
        "",
        "## How it was made",
        "",
        *(f"- {topic}: {fact}." for topic, fact in (_cutting(contents.items, parts) | dict(facts)).items()),
        "",
        "## Use",
        "",
        usage,
    ]
    return "\n".join(lines) + "\n"


def left_out_earlier(workspace: Workspace, provenance: Provenance) -> Counter[str]:
    """The sentences of all splits that never became pairs. Their reasons may name paths, so only kinds are given."""

    def kind(row: Rejection) -> str:
        if row.failed:
            return "that could not be read or cut"
        return {
            Cause.LOW_CONFIDENCE: f"below the cut's --min-confidence {provenance.min_confidence}",
            Cause.EXCLUDED: "of videos that --exclude names, or their copies",
            Cause.GONE: "of videos that have gone",
            Cause.IN_REVIEW: "rejected in review",
        }.get(row.code, "found unsigned or unfit before the export")

    return Counter(kind(row) for rows in read_rejected(workspace).values() for row in rows if row.text is not None)


def _sources(parts: Sequence[Part]) -> list[str]:
    return [
        "## Sources",
        "",
        "| source | pairs | videos | hours | mean seconds |",
        "| --- | ---: | ---: | ---: | ---: |",
        *(_counts(_as_text(part.name), part.items) for part in parts),
        "",
    ]


def _by_licence(items: Sequence[Item]) -> list[str]:
    licences = defaultdict(list)
    for item in items:
        licences[item.pair.licence or UNKNOWN_LICENCE].append(item)
    return [_counts(_as_text(licence), own) for licence, own in sorted(licences.items())]


def _as_text(text: str) -> str:
    """So that Markdown takes none of it for a link, a tag or the end of a cell."""
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", text)


def _counts(split: str, items: Sequence[Item]) -> str:
    seconds = to_seconds(sum(frames_of(item.pair) for item in items))
    videos = len({(item.pair.video, item.piece.identity) for item in items})
    return f"| {split} | {len(items):,} | {videos:,} | {seconds / 3600:.3f} | {seconds / max(len(items), 1):.1f} |"


def _histogram(items: Sequence[Item]) -> list[str]:
    seconds = [to_seconds(frames_of(item.pair)) for item in items]
    counts = Counter((np.digitize(seconds, _BIN_STARTS_SECONDS) - 1).tolist())
    ends = [f"to {end:>2} s" for end in _BIN_STARTS_SECONDS[1:]] + ["s or more"]
    lines = []
    for place in range(min(counts), max(counts) + 1):
        bar = "#" * -(-_LONGEST_BAR * counts[place] // max(counts.values()))
        lines.append(f"{_BIN_STARTS_SECONDS[place]:>2} {ends[place]:<9} {counts[place]:>8,} {bar}".rstrip())
    return lines


def _method(provenance: Provenance) -> str:
    cut = f"automatic, by the decoder `{provenance.decoder}` with {provenance.scorer}"
    cut += f" (digest {provenance.checkpoint})" if provenance.checkpoint else ""
    return cut + (f", keeping confidences from {provenance.min_confidence:g}" if provenance.min_confidence else "")


def _cutting(items: Sequence[Item], parts: Sequence[Part]) -> dict[str, str]:
    cut = "; ".join(f"{part.name}: " * (len(parts) > 1) + _method(part.provenance) for part in parts)
    judged = (item.pair for item in items if not (item.pair.confidence == 1 and item.span == item.sentence.label))
    sure = [pair.confidence for pair in judged if pair.confidence is not None and not pair.corrected]
    heard = sum(item.pair.caption_kind == FROM_SPEECH for item in items)
    return {
        **({"Text transcribed automatically from speech": f"{heard:,} of {len(items):,} pairs"} if heard else {}),
        "Cuts": cut,
        "Corrected or accepted in review": f"{sum(item.pair.corrected for item in items):,} of {len(items):,}",
        "Confidence of the others": f"mean {np.mean(sure):.2f}, least {min(sure):.2f}" if sure else "not known",
    }
