"""export: the pairs in another tool's format, with a data card."""

import shutil
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from sslsdata.alignment.metrics import describe_length_bias
from sslsdata.commands import Step
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.exports.card import data_card, left_out_earlier
from sslsdata.exports.contents import Arrays, Contents, Item, feature_remedy, pair_features, pair_tokens, write_metadata
from sslsdata.exports.destination import CARD, Selection, building
from sslsdata.exports.leaks import uses_official_splits
from sslsdata.exports.media import Media, make_clips, make_pictures, make_poses, make_whole_videos
from sslsdata.exports.merge import HeldOut, held_out_of, merged, require_same_features
from sslsdata.exports.options import FORMATS, ExportOptions
from sslsdata.exports.parts import Part, read_parts, with_added
from sslsdata.exports.selection import frames_of
from sslsdata.messages import Outcome, counted
from sslsdata.records import SPLITS, Pair, Rejection, to_seconds
from sslsdata.review.estimate import card_facts
from sslsdata.runner.workers import ProcessOptions, Workers
from sslsdata.scorers.cuts import SegmentOptions
from sslsdata.store.corrections import transcripts_of
from sslsdata.store.keys import key_of
from sslsdata.store.pairs import Provenance
from sslsdata.store.rejected import describe_rejections
from sslsdata.store.signs import Segments, current_source, has_signs, read_signs, require_current_source
from sslsdata.store.workspace import OWN_NAMES, Workspace
from sslsdata.video.cut import PictureSize, parse_size

_PURPOSES = "\n".join(f"{name:<13}{kind.purpose}" for name, kind in FORMATS.items())
OPTIONS = (ExportOptions, ProcessOptions)
HELP = f"""\
\b
FORMAT       is for
{_PURPOSES}

OUT is new, empty or an earlier export of the same selection, which is replaced. Any other export takes
--overwrite. Files that you added or edited are never lost."""


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(partial(export_pairs, options=ExportOptions.of(given), workers=ProcessOptions.of(given).chosen()))


def export_pairs(workspace: Workspace, options: ExportOptions, workers: Workers) -> Outcome:
    with with_added(workspace, options) as workspaces:
        return _export(workspaces, options, workers)


def _export(workspaces: Sequence[Workspace], options: ExportOptions, workers: Workers) -> Outcome:
    kind, out = FORMATS[options.format], _checked_folder(workspaces, options.out)
    size = parse_size(options.size) if options.size else None
    if (cut := workspaces[0].recall("cut", SegmentOptions)) and kind.media == "clips":
        size = size or cut.clip_size
    parts = read_parts(workspaces, options)
    base, held_out = parts[0], held_out_of(parts[0], options) if options.add else None
    if held_out:
        if options.tokens or _wants_features(options, by_default=True):
            require_same_features(parts)
        parts = merged(parts, held_out, keep_duplicates=bool(options.keep_duplicates), workers=workers)
    if not any(part.items for part in parts):
        raise UsageError(f"No pair passes the filters: {_reasons(sum((part.left_out for part in parts), Counter()))}.")
    arrays, failed = None, list[Rejection]()
    for at, part in enumerate(parts):
        if part.items and (own := _arrays(part, options, by_default=base.workspace.record.features is not None)):
            places = {item.pair.id: own.places[item.pair.id] for item in part.items if item.pair.id in own.places}
            arrays = replace(arrays or own, places={**(arrays.places if arrays else {}), **places})
            parts[at] = _without(
                part, {item.pair.id: own.remedy for item in part.items if item.pair.id not in places}, failed
            )
    found_signs = [_signs(part.workspace, part.items, options) for part in parts if part.items]
    signs = {name: each for own, _ in found_signs for name, each in (own or {}).items()} or None
    has_media = _wants_media(parts, options, has_arrays=arrays is not None)
    writer = import_module(f"sslsdata.exports.formats.{options.format}")

    with building(out, _selection(base.workspace, options, base.provenance), overwrite=options.overwrite) as folder:
        scratch, paths = folder / ".media", dict[str, Path]()
        scratch.mkdir()
        for at, part in enumerate(parts if has_media else ()):
            media = _media(part.workspace, part.items, scratch, options, size, workers)
            paths |= media.paths
            pairs = (item.pair for item in part.items if item.pair.video in media.failures)
            parts[at] = _without(part, {pair.id: media.failures[pair.video] for pair in pairs}, failed)
        if not (items := [item for part in parts for item in part.items]):
            raise SslsdataError("\n".join(["No pair could be exported.", *describe_rejections(failed)]))
        contents = Contents(folder, out, items, transcripts_of(base.pieces), paths, arrays, signs)
        writer.write(contents)
        if not kind.holds_metadata:
            write_metadata(contents)
        shutil.rmtree(scratch)
        facts = _facts(contents, parts, options, size) | _of_the_cuts(parts, options)
        facts |= found_signs[0][1] | (_added(parts[1:], held_out) if held_out else {})
        (folder / CARD).write_text(data_card(options.format, contents, parts, facts, kind.usage), encoding="utf-8")
    return Outcome((*_summary(contents, options, facts), *describe_rejections(failed)), len(failed))


def _without(part: Part, reasons: Mapping[str, str], failed: list[Rejection]) -> Part:
    """`reasons` are by pair id. Those pairs are added to `failed`."""
    pairs = [item.pair for item in part.items if item.pair.id in reasons]
    failed += [Rejection(pair.video, pair.text, reasons[pair.id]) for pair in pairs]
    items = [item for item in part.items if item.pair.id not in reasons]
    return replace(part, items=items, left_out=part.left_out + Counter({"that could not be exported": len(pairs)}))


def _checked_folder(workspaces: Sequence[Workspace], out: Path) -> Path:
    out, roots = out.expanduser().resolve(), [each.root for each in workspaces]
    if out in roots or any(out.is_relative_to(root / name) for root in roots for name in OWN_NAMES):
        raise UsageError(f"{out} belongs to the workspace. Name a new folder for the export.")
    return out


def _selection(workspace: Workspace, options: ExportOptions, provenance: Provenance) -> Selection:
    cut = f", cut with --min-confidence {provenance.min_confidence}" if provenance.min_confidence else ""
    corpus = workspace.recall("corpus", BuildOptions)
    added = tuple(Path(Workspace.at(path).root.name) for path in options.add)
    request = " ".join([options.format, *replace(options, overwrite=False, add=added).as_typed().values()])
    return Selection(request + cut, key_of("corpus", corpus and (corpus.corpus, str(corpus.root))))


def _wants_features(options: ExportOptions, *, by_default: bool) -> bool:
    kind = FORMATS[options.format]
    return kind.needs_arrays or (
        by_default and "features" in kind.options if options.features is None else options.features
    )


def _arrays(part: Part, options: ExportOptions, *, by_default: bool) -> Arrays | None:
    workspace = part.workspace
    if options.tokens and not FORMATS[options.format].shows_signs:
        return pair_tokens(workspace, thorough=True)
    if not _wants_features(options, by_default=by_default):
        return None
    arrays = pair_features(workspace, (item.pair for item in part.items), part.pieces, thorough=True)
    if not arrays.places:
        raise UsageError(f"The stored features are damaged, or not of these videos. {feature_remedy(workspace)} first.")
    return arrays


def _signs(
    workspace: Workspace, items: Sequence[Item], options: ExportOptions
) -> tuple[dict[str, Segments] | None, dict[str, str]]:
    """The segments that go with the pairs, and what the card says of them."""
    ids = (item.pair.id for item in items)
    if not FORMATS[options.format].shows_signs:
        return read_signs(workspace, ids) if options.tokens else None, {}
    if source := require_current_source(workspace) if options.tokens else current_source(workspace):
        return read_signs(workspace, ids), {"Signs": f"in the tier SIGN, from {source}"}
    stale = "left out, since the pairs or features have changed. Run `sslsdata tokenize-signs`"
    return None, {"Signs": stale} if has_signs(workspace) else {}


def _wants_media(parts: Sequence[Part], options: ExportOptions, *, has_arrays: bool) -> bool:
    media = FORMATS[options.format].media
    if media in (None, "whole videos", "poses"):
        return media is not None
    if options.clips is False:
        if not has_arrays:
            raise UsageError("With --no-clips and no features there is only text. Run `sslsdata extract-features`.")
        return False
    if all(any(item.piece.has_video for item in part.items) for part in parts if part.items):
        return True
    if not has_arrays or options.clips or options.size:
        raise UsageError(
            f"This corpus has no video to make {media} from. Its features go to webdataset, signjoey or fairseq."
        )
    return False


def _media(
    workspace: Workspace,
    items: Sequence[Item],
    scratch: Path,
    options: ExportOptions,
    size: PictureSize | None,
    workers: Workers,
) -> Media:
    match FORMATS[options.format].media:
        case "clips":
            return make_clips(workspace, items, scratch, size, workers)
        case "pictures":
            return make_pictures(workspace, items, scratch, size, options.pictures or "jpeg", workers)
        case "poses":
            return make_poses(workspace, items, scratch, workers, face=options.face)
        case _:
            return make_whole_videos(workspace, items, scratch.parent, workers, join=options.clips is not False)


def _facts(
    contents: Contents, parts: Sequence[Part], options: ExportOptions, size: PictureSize | None
) -> dict[str, str]:
    def of_each(say: Callable[[Part], str | None]) -> str:
        return "; ".join(f"{part.name}: " * (len(parts) > 1) + said for part in parts if (said := say(part)))

    base = parts[0]
    is_official = uses_official_splits(base.workspace, base.pieces, options, for_trainer=options.for_trainer)
    own_splits = "the workspace's, which keep the pairs of a video together"
    left_out = of_each(lambda part: _reasons(part.left_out + left_out_earlier(part.workspace, part.provenance)))
    facts = {
        "Splits": "the corpus's official ones" if is_official else own_splits,
        "Filters": "; ".join(options.describe()) or "none",
        "Left out": left_out or "none",
    }
    if options.uses_true_times:
        count = sum(bool(item.sentence.label) and not item.pair.corrected for item in contents.items)
        facts["At the corpus's own true times, not the cut's"] = f"{count:,} of {len(contents.items):,}"
    facts |= {"Sources": remarks} if (remarks := of_each(lambda part: part.remark)) else {}
    media = FORMATS[options.format].media
    if contents.media and media in ("clips", "pictures"):
        rate = "H.264, with the source's own frames" if media == "clips" else "25 a second"
        sides = "x".join(map(str, size)) if isinstance(size, tuple) else size
        facts[media.capitalize()] = f"{rate}, at {f'the size {sides}' if size else 'their own size'}"
    if not (media or contents.arrays) and (unlinked := sum(not item.pair.url for item in contents.items)):
        facts["Without a URL"] = (
            f"{counted(unlinked, 'pair')}, whose videos readers cannot find (--provenance gives URLs)"
        )
    if contents.arrays:
        facts["Arrays"] = f"float32 {contents.arrays.description}"
    return facts


def _added(parts: Sequence[Part], held_out: HeldOut) -> dict[str, str]:
    items = [item for part in parts for item in part.items]
    return {
        "Added to train": ", ".join(f"{counted(len(part.items), 'pair')} from {part.name}" for part in parts),
        "Added sentences whose text also occurs in dev or test": f"{held_out.count_texts(items):,} of {len(items):,}",
    }


def _of_the_cuts(parts: Sequence[Part], options: ExportOptions) -> dict[str, str]:
    """Bias and accuracy, which say nothing of a source that comes at its true times."""
    facts: dict[str, str] = {}
    for part in parts:
        if not (options.uses_true_times and all(item.sentence.label for item in part.items)):
            own = _length_bias(part.pairs, options, part.provenance) | card_facts(
                part.workspace, options.min_confidence
            )
            facts |= {topic + f" ({part.name})" * (len(parts) > 1): fact for topic, fact in own.items()}
    return facts


def _length_bias(pairs: Sequence[Pair], options: ExportOptions, provenance: Provenance) -> dict[str, str]:
    is_kept = [(pair.confidence or 0) >= (options.min_confidence or 0) for pair in pairs]
    own = describe_length_bias([to_seconds(frames_of(pair)) for pair in pairs], is_kept)
    return {topic: fact for topic, fact in (("Bias of the cut", provenance.length_bias), ("Bias", own)) if fact}


def _reasons(left_out: Counter[str]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in left_out.most_common())


def _summary(contents: Contents, options: ExportOptions, facts: dict[str, str]) -> list[str]:
    counts = Counter(item.pair.split for item in contents.items)
    minutes = to_seconds(sum(frames_of(item.pair) for item in contents.items)) / 60
    splits = ", ".join(f"{split} {counts[split]:,}" for split in options.splits or SPLITS)
    return [
        f"Exported {counted(len(contents.items), 'pair')} ({minutes:,.1f} min) as {options.format}: {splits}.",
        *(
            f"{topic}: {facts[topic]}."
            for topic in (
                *(topic for topic in facts if topic.startswith("Added")),
                "Arrays",
                "Signs",
                "Without a URL",
                "Sources",
                "Left out",
                "Bias",
            )
            if facts.get(topic, "none") != "none"
        ),
        f"Data card: {options.out / CARD}",
    ]
