"""`export`: the pairs in another tool's format, with a data card."""

import math
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from sslsdata.commands import Step
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.exports.card import data_card, describe_counts, facts_of
from sslsdata.exports.contents import Contents, read_arrays, write_metadata
from sslsdata.exports.destination import CARD, Selection, building
from sslsdata.exports.media import make_media, require_one_rate_and_size
from sslsdata.exports.options import FORMATS, ExportOptions
from sslsdata.exports.selection import Part, gather, with_added
from sslsdata.messages import Outcome, counted, shell_words
from sslsdata.records import SPLITS, Rejection, to_seconds
from sslsdata.runner.workers import ProcessOptions, Workers
from sslsdata.scorers.cuts import SegmentOptions
from sslsdata.store.keys import key_of
from sslsdata.store.rejected import describe_rejections
from sslsdata.store.signs import Segments, current_source, has_signs, read_signs, require_current_source
from sslsdata.store.workspace import OWN_NAMES, Workspace
from sslsdata.video.cut import parse_size

_PURPOSES = "\n".join(f"{name:<16}{kind.purpose}" for name, kind in FORMATS.items())
OPTIONS = (ExportOptions, ProcessOptions)
HELP = f"""\
\b
FORMAT          is for
{_PURPOSES}

OUT is new, empty or an earlier export of the same selection, which is replaced. Any other export takes
--overwrite. Files that you added or edited are never lost."""


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(partial(export_pairs, options=ExportOptions.of(given), workers=ProcessOptions.of(given).chosen()))


def export_pairs(workspace: Workspace, options: ExportOptions, workers: Workers) -> Outcome:
    with with_added(workspace, options) as workspaces:
        out, roots = options.out.resolve(), [each.root for each in workspaces]
        if out in roots or any(out.is_relative_to(root / name) for root in roots for name in OWN_NAMES):
            raise UsageError(f"{out} belongs to the workspace. Name a new folder for the export.")
        return _export(gather(workspaces, options, workers), out, options, workers)


def _export(parts: Sequence[Part], out: Path, options: ExportOptions, workers: Workers) -> Outcome:
    kind, base, failed = FORMATS[options.format], parts[0], list[Rejection]()
    too_strict, aliases = _too_strict(parts, options), []
    for number, part in enumerate(parts if options.add and options.format == "csv" else (), 1):
        aliases.append(f"{part.name} is called source {number}, since a release names no folder.")
        part.name = f"source {number}"
    if not any(part.items for part in parts):
        reasons = describe_counts(sum((part.left_out for part in parts), Counter()))
        raise SslsdataError(" ".join([f"No pair passes the filters: {reasons}.", *too_strict]))
    size = parse_size(options.size) if options.size else None
    if (cut := base.workspace.recall("cut", SegmentOptions)) and options.media == "clips":
        size = size or cut.clip_size
    # Formats without frames need arrays, webdataset holds any that there are, and ELAN shows only the signs' times.
    needs_arrays = options.features or (not kind.media and "tokens" in kind.options)
    if options.format == "webdataset" and options.features is None:
        needs_arrays = bool(base.workspace.record.features)
    has_tokens, arrays = options.tokens and options.for_trainer, None
    if has_tokens or needs_arrays:
        arrays, failed = read_arrays(parts, tokens=has_tokens, thorough=True)
    signs, about_signs = _signs(parts, options)
    has_media = _has_media(parts, options, has_arrays=arrays is not None)
    if has_media and options.add:
        require_one_rate_and_size(parts, options, size)
    write = getattr(import_module(f"sslsdata.exports.formats.{kind.module}"), f"write_{options.format}")

    with building(out, _selection(base, options), overwrite=options.overwrite) as folder:
        scratch, media = folder / ".media", dict[str, Path]()
        scratch.mkdir()
        for part in parts if has_media else ():
            paths, failures = make_media(part, scratch, options, size, workers)
            media |= paths
            failed += part.fail([failures.get(item.piece.piece_id) for item in part.items])
        contents = Contents(folder, out, options, parts, media, size, arrays, signs, about_signs)
        if not contents.items:
            raise SslsdataError("\n".join(["No pair could be exported.", *describe_rejections(failed)]))
        write(contents)
        write_metadata(contents)
        shutil.rmtree(scratch)
        made, attention = facts_of(contents)
        (folder / CARD).write_text(data_card(contents, made | attention), encoding="utf-8")
    minutes = to_seconds(sum(item.span.length for item in contents.items)) / 60
    splits = ", ".join(f"{split} {len(contents.splits.get(split, ())):,}" for split in options.splits or SPLITS)
    lines = (
        f"Exported {counted(len(contents.items), 'pair')} ({minutes:,.1f} min) as {options.format}: {splits}.",
        *aliases,
        *(f"{topic}: {fact}." for topic, fact in attention.items()),
        *describe_rejections(failed),
        *too_strict,
        f"Data card: {options.out / CARD}",
    )
    command = base.workspace.command(f"import-corrections {shell_words(options.out)}")
    next_steps = {
        "trainers": f"Next, put the values of {options.out / 'settings.yaml'} into the trainer's configuration.",
        "elan": f"Next, correct the tier SENTENCE in ELAN, and run {command}",
    }
    return Outcome(lines, len(failed) + len(too_strict), next_step=next_steps.get(kind.module, ""))


def _too_strict(parts: Sequence[Part], options: ExportOptions) -> list[str]:
    """A line if --min-confidence keeps none of the pairs that it judged. It does not judge those at true times."""
    low = sorted(each for part in parts for each in part.low_confidences)
    kept = (item for part in parts for item in part.items if not item.is_at_label)
    if not low or any((item.pair.confidence or 0) >= (options.min_confidence or 0) for item in kept):
        return []
    threshold = math.floor(100 * low[len(low) // 2]) / 100
    return [
        f"--min-confidence {options.min_confidence:g} keeps none of the {counted(len(low), 'pair')} that were cut. "
        f"--min-confidence {threshold:g} would keep {sum(each >= threshold for each in low):,}."
    ]


def _selection(base: Part, options: ExportOptions) -> Selection:
    """It is stored in the export, so it names no folder."""
    cut = f", cut with --min-confidence {least}" if (least := base.provenance.min_confidence) else ""
    request = " ".join([options.format, *replace(options, overwrite=False, add=()).as_typed().values()])
    corpus = base.workspace.recall("corpus", BuildOptions)
    added = sorted({Workspace.at(path).root.name for path in options.add})
    # Videos that are named one by one are one corpus, whichever came last.
    root = base.workspace.root if not corpus or corpus.root.is_file() else corpus.root
    return {"request": request + cut, "corpus": key_of("corpus", corpus and (corpus.corpus, str(root)), *added)}


def _signs(parts: Sequence[Part], options: ExportOptions) -> tuple[dict[str, Segments], str]:
    """The segments that go with the pairs, and what the card says of them."""
    workspace, about = parts[0].workspace, ""
    if options.format == "elan":
        if not (source := require_current_source(workspace) if options.tokens else current_source(workspace)):
            return {}, "left out, since the pairs or features changed after tokenize-signs" * has_signs(workspace)
        about = f"in the tier SIGN, from {source}"
    elif not options.tokens:
        return {}, ""
    found = (read_signs(part.workspace, (item.pair.id for item in part.items)) for part in parts if part.items)
    return {name: segments for own in found for name, segments in own.items()}, about


def _has_media(parts: Sequence[Part], options: ExportOptions, *, has_arrays: bool) -> bool:
    if options.media not in ("clips", "frames"):
        if options.clips is False and not (options.media or has_arrays):
            remedy = parts[0].workspace.command("extract-features")
            raise UsageError(f"With --no-clips and no features there is only text. Run {remedy}.")
        return options.media is not None
    if all(any(item.piece.has_video for item in part.items) for part in parts if part.items):
        return True
    if not has_arrays or options.clips or options.size or options.fps:
        raise UsageError(
            f"This corpus has no video to make {options.media} from. Its features go to webdataset, signjoey, "
            "fairseq, or multimodalhugs with --features."
        )
    return False
