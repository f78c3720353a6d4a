"""The data card, in Hugging Face's form: what an export holds, and how it came to be."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version

import numpy as np

from sslsdata.alignment.metrics import describe_length_bias
from sslsdata.errors import Cause
from sslsdata.exports.contents import Contents
from sslsdata.exports.options import FORMATS, UNKNOWN_LICENCE
from sslsdata.exports.selection import Item, Part, has_official_splits, wording
from sslsdata.messages import counted
from sslsdata.records import FROM_SPEECH, grouped, to_seconds
from sslsdata.review.estimate import card_facts
from sslsdata.store.corrections import describe_waiting
from sslsdata.store.rejected import read_left_out

_BIN_STARTS_SECONDS = (0, 1, 2, 3, 4, 6, 8, 10, 15, 20, 30, 60)
_LONGEST_BAR = 40
_WLASL = "WLASL (Li et al., WACV 2020), whose makers allow academic use only"
# The Hub refuses a card with a licence that is not on its list.
_HUB_LICENCE = re.compile(r"cc0-1\.0|cc-by(?:-sa|-nc|-nc-sa|-nc-nd)?-[34]\.0|cc-by-nd-4\.0|unknown")


def data_card(contents: Contents, facts: Mapping[str, str]) -> str:
    items, options = contents.items, contents.options
    licences = grouped((item.pair.licence or UNKNOWN_LICENCE, item) for item in items)
    languages = grouped((f"{i.pair.sign_language or 'unknown'} to {i.pair.language or 'unknown'}", i) for i in items)
    lines = [
        "---",
        # JSON's values are also YAML's.
        *(f"{name}: {json.dumps(value)}" for name, value in _metadata(contents).items()),
        "---",
        "",
        f"# Sign-language video-sentence pairs ({options.format})",
        "",
        f"Exported by sslsdata {version('sslsdata')}. The licence of the source videos and captions still applies.",
        "",
        *_table("split", [*contents.splits.items(), ("all", items)]),
        *(_table("source", [(part.name, part.items) for part in contents.parts]) if options.add else ()),
        *_table("licence", sorted(licences.items())),
        *_table("languages", sorted(languages.items())),
        "## Durations",
        "",
        "```",
        *_histogram(items),
        "```",
        "",
        "## How it was made",
        "",
        *(f"- {_as_text(f'{topic}: {fact}')}." for topic, fact in facts.items()),
        "",
        "## Use",
        "",
        FORMATS[options.format].usage,
        "`datasets.load_dataset(FOLDER)` finds the splits, and calls dev `validation`.",
    ]
    return "\n".join(lines) + "\n"


def _metadata(contents: Contents) -> dict[str, object]:
    pairs, pattern = [item.pair for item in contents.items], FORMATS[contents.options.format].data_files
    tags = {tag.partition("-")[0] for pair in pairs for tag in (pair.sign_language, pair.language) if tag}
    licences = {"-".join((pair.licence or UNKNOWN_LICENCE).lower().split()) for pair in pairs}
    splits = list(contents.splits)
    files = [{"split": split.replace("dev", "validation"), "path": pattern.format(split)} for split in splits]
    config: dict[str, object] = {"config_name": "default", "data_files": files}
    if pattern.endswith(".tsv"):  # Its types would be guessed for each split anew.
        header = (contents.folder / pattern.format(splits[0])).read_text(encoding="utf-8").partition("\n")[0]
        kinds = {name: "int64" if name.endswith(("_start", "_end")) else "string" for name in header.split("\t")}
        config |= {"sep": "\t", "features": [{"name": name, "dtype": kind} for name, kind in kinds.items()]}
    return {
        "pretty_name": "Sign-language video-sentence pairs",
        "task_categories": ["translation"],
        "tags": ["sign-language", "sslsdata"],
        "language": sorted(tag for tag in tags if re.fullmatch("[a-z]{2,3}", tag)),
        "license": sorted({name if _HUB_LICENCE.fullmatch(name) else "other" for name in licences}),
        "configs": [config],
    }


def _table(heading: str, rows: Iterable[tuple[str, Sequence[Item]]]) -> list[str]:
    lines = [f"| {heading} | pairs | videos | hours | mean seconds |", "| --- | ---: | ---: | ---: | ---: |"]
    for name, items in rows:
        seconds = to_seconds(sum(item.span.length for item in items))
        videos, mean = len({(item.pair.video, item.piece.identity) for item in items}), seconds / max(len(items), 1)
        lines.append(f"| {_as_text(name)} | {len(items):,} | {videos:,} | {seconds / 3600:.3f} | {mean:.1f} |")
    return [*lines, ""]


def _as_text(text: str) -> str:
    """So that Markdown takes none of it for a link, a tag or the end of a cell."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))


def _histogram(items: Sequence[Item]) -> list[str]:
    seconds = [to_seconds(item.span.length) for item in items]
    counts = Counter((np.digitize(seconds, _BIN_STARTS_SECONDS) - 1).tolist())
    ends = [f"to {end:>2} s" for end in _BIN_STARTS_SECONDS[1:]] + ["s or more"]
    lines = []
    for place in range(min(counts), max(counts) + 1):
        bar = "#" * -(-_LONGEST_BAR * counts[place] // max(counts.values()))
        lines.append(f"{_BIN_STARTS_SECONDS[place]:>2} {ends[place]:<9} {counts[place]:>8,} {bar}".rstrip())
    return lines


def facts_of(contents: Contents) -> tuple[dict[str, str], dict[str, str]]:
    """By topic, as plain text: how the export was made, and what its user should attend to. Neither names a file."""
    items, parts, options = contents.items, contents.parts, contents.options

    def of_each(say: Callable[[Part], str | None]) -> str:
        return "; ".join(f"{part.name}: " * (len(parts) > 1) + said for part in parts if (said := say(part)))

    def share(count: int) -> str:
        return f"{count:,} of {len(items):,} pairs" if count else ""

    def length_bias(part: Part) -> str:
        is_kept = [(pair.confidence or 0) >= (options.min_confidence or 0) for pair in part.pairs]
        return describe_length_bias([pair.end - pair.start for pair in part.pairs], is_kept)

    known = [each for item in items if not (item.is_at_label or item.pair.corrected) and (each := item.pair.confidence)]
    is_official = options.official_splits is not False and has_official_splits(parts[0])
    sides = "x".join(map(str, contents.size)) if isinstance(contents.size, tuple) else contents.size
    has_own_rate = options.media == "clips" and not options.fps
    rate = "the source's frames" if has_own_rate else f"{options.fps or 25:g} frames a second"
    cuts = [part.workspace.record.cut or {} for part in parts]
    made = {
        "Cuts": of_each(_method),
        "The checkpoint was trained on": of_each(
            lambda part: part.provenance.checkpoint and (part.provenance.trained_on or "not recorded")
        ),
        "The spotter was trained on": _WLASL * any(cut.get("spotter") and cut["decoder"] == "align" for cut in cuts),
        "At the corpus's own true times, not the cut's": share(sum(item.is_at_label for item in items)),
        "Corrected or accepted in review": share(sum(item.pair.corrected for item in items)) or "none",
        "Confidence of the others": f"mean {np.mean(known):.2f}, least {min(known):.2f}" if known else "not known",
        "Text transcribed automatically from speech": share(sum(i.pair.caption_kind == FROM_SPEECH for i in items)),
        "Cropped": share(sum(any(clip.box for clip in item.piece.clips) for item in items)),
        "Splits": "the corpus's official ones" if is_official else "the workspace's, which keep each video whole",
        "Filters": "; ".join(options.describe()) or "none",
    }
    if contents.media and options.media in ("clips", "frames", "poses"):
        made[str(options.media).capitalize()] = f"{rate}, at {f'the size {sides}' if sides else 'their own size'}"
    for part in (part for part in parts if not all(item.is_at_label for item in part.items)):
        own = {"Bias of the cut": part.provenance.length_bias} | card_facts(part.workspace, options.min_confidence)
        made |= {topic + f" ({part.name})" * (len(parts) > 1): fact for topic, fact in own.items()}
    added = [item for part in parts[1:] for item in part.items]
    held = (each for own in parts[0].pieces if added for each in own.sentences if own.split_of(each) != "train")
    held_texts = {wording(each.text) for each in held}
    repeats = sum(wording(item.pair.text) in held_texts for item in added)
    signed = Counter(item.pair.sign_language or "unknown" for item in items)
    attention = {
        "Added to train": ", ".join(f"{counted(len(part.items), 'pair')} from {part.name}" for part in parts[1:]),
        "Added sentences whose text also occurs in dev or test": f"{repeats:,} of {len(added):,}" if added else "",
        "Different sign languages are mixed": describe_counts(signed) if len(signed.keys() - {"unknown"}) > 1 else "",
        "Without a sign language (segment-corpus --sign-language gives it)": (
            share(signed["unknown"]) if options.add or options.format == "multimodalhugs" else ""
        ),
        "Without a language (segment-corpus --language gives it)": (
            share(sum(not item.pair.language for item in items)) if options.format == "multimodalhugs" else ""
        ),
        "Arrays": f"float32 {contents.arrays.description}" if contents.arrays else "",
        "Signs": contents.about_signs,
        "Without a URL (segment-corpus --provenance gives it)": (
            share(sum(not item.pair.url for item in items)) if options.format == "csv" else ""
        ),
        "Sources": of_each(lambda part: "; ".join(part.remarks)),
        "Review": of_each(lambda part: describe_waiting(part.workspace, part.pieces)),
        "Left out": of_each(lambda part: describe_counts(part.left_out + _left_out_earlier(part))),
        "Bias": of_each(lambda part: length_bias(part) if part.low_confidences else None),
    }
    made, attention = ({topic: fact for topic, fact in each.items() if fact} for each in (made, attention))
    return made, attention


def describe_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())


def _method(part: Part) -> str:
    provenance = part.provenance
    cut = f"automatic, by the decoder {provenance.decoder} with {provenance.scorer}"
    cut += f" (digest {provenance.checkpoint})" if provenance.checkpoint else ""
    return cut + (f", keeping confidences from {provenance.min_confidence:g}" if provenance.min_confidence else "")


def _left_out_earlier(part: Part) -> Counter[str]:
    """The sentences of all splits that never became pairs. Their reasons may name paths, so only kinds are given."""
    kinds = {
        Cause.LOW_CONFIDENCE: f"below the cut's --min-confidence {part.provenance.min_confidence}",
        Cause.EXCLUDED: "of videos that --exclude names, or their copies",
        Cause.GONE: "of videos that have gone",
        Cause.IN_REVIEW: "rejected in review",
    }
    return Counter(
        "that could not be read or cut" if row.failed else kinds.get(row.code, "found unsigned or unfit by the cut")
        for row in read_left_out(part.workspace)
        if row.text is not None
    )
