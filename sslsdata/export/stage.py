"""export: the pairs in another tool's format, with a data card."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from sslsdata.corrections.samples.wording import card_facts
from sslsdata.corrections.transcripts import transcripts_of
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.export.arrays import Arrays, feature_remedy, pair_features, pair_tokens
from sslsdata.export.card import data_card, left_out_earlier
from sslsdata.export.contents import Contents, Item, items_of
from sslsdata.export.destination import CARD, Selection, building
from sslsdata.export.formats.table import FORMATS
from sslsdata.export.freshness import require_fresh_pairs
from sslsdata.export.media import Media, make_clips, make_pictures, make_whole_videos
from sslsdata.export.options import ExportOptions
from sslsdata.export.poses import make_poses
from sslsdata.export.selection import frames_of, select_pairs
from sslsdata.outcome import Outcome, counted
from sslsdata.records import SPLITS, Pair, Piece, Rejection, to_seconds
from sslsdata.runner.workers import Workers
from sslsdata.segmentation.shortness import describe_length_bias
from sslsdata.signs.storage import Segments, current_source, has_signs, read_signs, require_current_source
from sslsdata.store.keys import key_of
from sslsdata.store.pairs import Provenance, read_pairs, read_provenance
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import describe_rejections
from sslsdata.store.workspace import OWN_NAMES, Workspace
from sslsdata.video.size import PictureSize, parse_size


def export_pairs(workspace: Workspace, options: ExportOptions, workers: Workers) -> Outcome:
    out, cut = _checked_folder(workspace, options.out), workspace.record.cut
    size = parse_size(options.size) if options.size else None
    if cut and FORMATS[options.format].media == "clips":
        size = size or cut.clip_size
    pieces, pairs = read_pieces(workspace), list(read_pairs(workspace))
    remark, provenance = require_fresh_pairs(workspace, pieces, pairs), read_provenance(workspace)
    wanted, left_out = _select(workspace, pieces, pairs, options)
    arrays = _arrays(workspace, wanted, pieces, options)
    failures = {item.pair.video: arrays.remedy for item in wanted if arrays and item.pair.id not in arrays.places}
    items = [item for item in wanted if not arrays or item.pair.id in arrays.places]
    signs, sign_facts = _signs(workspace, items, options)
    has_media = _wants_media(items, options, has_arrays=arrays is not None)
    writer = import_module(f"sslsdata.export.formats.{options.format}")

    with building(out, _selection(workspace, options, provenance), overwrite=options.overwrite) as folder:
        scratch = folder / ".media"
        scratch.mkdir()
        media = _media(workspace, items, scratch, options, size, workers) if has_media else Media({}, {})
        failures |= media.failures
        items = [item for item in items if item.pair.video not in media.failures]
        exported = {item.pair.id for item in items}
        failed = [
            Rejection(pair.video, pair.text, failures[pair.video])
            for pair in (item.pair for item in wanted)
            if pair.id not in exported
        ]
        if not items:
            raise SslsdataError("\n".join(["No pair could be exported.", *describe_rejections(failed)]))
        contents = Contents(folder, out, items, transcripts_of(pieces), media.paths, arrays, signs)
        writer.write(contents)
        shutil.rmtree(scratch)
        left_out += Counter({"that could not be exported": len(failed)})
        left_out += left_out_earlier(workspace, provenance)
        facts = _facts(contents, options, size, left_out) | _length_bias(pairs, options, provenance) | sign_facts
        facts |= card_facts(workspace, options.min_confidence)
        facts |= {"Sources": remark} if remark else {}
        card = data_card(options.format, contents, provenance, facts, FORMATS[options.format].usage)
        (folder / CARD).write_text(card, encoding="utf-8")
    return Outcome((*_summary(contents, options, facts), *describe_rejections(failed)), len(failed))


def _checked_folder(workspace: Workspace, out: Path) -> Path:
    out = out.expanduser().resolve()
    if out == workspace.root or any(out.is_relative_to(workspace.root / name) for name in OWN_NAMES):
        raise UsageError(f"{out} belongs to the workspace. Name a new folder for the export.")
    return out


def _selection(workspace: Workspace, options: ExportOptions, provenance: Provenance) -> Selection:
    cut = f", cut with --min-confidence {provenance.min_confidence}" if provenance.min_confidence else ""
    corpus = workspace.record.corpus
    request = " ".join([options.format, *replace(options, overwrite=False).as_typed().values()])
    return Selection(request + cut, key_of("corpus", corpus and (corpus.corpus, str(corpus.root))))


def _select(
    workspace: Workspace, pieces: Sequence[Piece], pairs: Sequence[Pair], options: ExportOptions
) -> tuple[list[Item], Counter[str]]:
    if not pairs:
        raise UsageError(f"The last cut gave no pairs. {workspace.shown('rejected.parquet')} says why.")
    if options.official_splits:
        splits = [item.sentence.official_split for item in items_of(pairs, pieces)]
        if not all(splits):
            raise UsageError("--official-splits needs a benchmark that has them: PHOENIX, How2Sign or OpenASL.")
        pairs = [replace(pair, split=str(split)) for pair, split in zip(pairs, splits, strict=True)]
    kept, left_out = select_pairs(pairs, options)
    if not kept:
        raise UsageError(f"No pair passes the filters: {_reasons(left_out)}.")
    return items_of(kept, pieces), left_out


def _arrays(
    workspace: Workspace, items: Sequence[Item], pieces: Sequence[Piece], options: ExportOptions
) -> Arrays | None:
    kind = FORMATS[options.format]
    if options.tokens and not kind.shows_signs:
        return pair_tokens(workspace, thorough=True)
    by_default = "features" in kind.options and workspace.record.features is not None
    if not (kind.needs_arrays or (by_default if options.features is None else options.features)):
        return None
    arrays = pair_features(workspace, (item.pair for item in items), pieces, thorough=True)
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


def _wants_media(items: Sequence[Item], options: ExportOptions, *, has_arrays: bool) -> bool:
    media = FORMATS[options.format].media
    if media in (None, "whole videos", "poses"):
        return media is not None
    if options.clips is False:
        if not has_arrays:
            raise UsageError("With --no-clips and no features there is only text. Run `sslsdata extract-features`.")
        return False
    if any(item.piece.has_video for item in items):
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
    contents: Contents, options: ExportOptions, size: PictureSize | None, left_out: Counter[str]
) -> dict[str, str]:
    own_splits = "the workspace's, which keep the pairs of a video together"
    facts = {
        "Splits": "the corpus's official ones" if options.official_splits else own_splits,
        "Filters": "; ".join(options.describe()) or "none",
        "Left out": _reasons(left_out) or "none",
    }
    media = FORMATS[options.format].media
    if contents.media and media in ("clips", "pictures"):
        rate = "H.264, with the source's own frames" if media == "clips" else "25 a second"
        sides = "x".join(map(str, size)) if isinstance(size, tuple) else size
        facts[media.capitalize()] = f"{rate}, at {f'the size {sides}' if size else 'their own size'}"
    if contents.arrays:
        facts["Arrays"] = f"float32 {contents.arrays.description}"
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
            for topic in ("Arrays", "Signs", "Sources", "Left out", "Bias")
            if facts.get(topic, "none") != "none"
        ),
        f"Data card: {options.out / CARD}",
    ]
