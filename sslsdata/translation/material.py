"""The probe's pairs: those that `export` would put into train, and held-out ones that no filter touches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sslsdata.errors import UsageError
from sslsdata.export.contents import Item, items_of
from sslsdata.export.leaks import safe_pairs
from sslsdata.export.merge import held_out_of, merged, require_same_features
from sslsdata.export.parts import Part, read_parts
from sslsdata.export.selection import OTHER_SPLIT
from sslsdata.export.true_times import at_true_times
from sslsdata.outcome import counted
from sslsdata.runner.workers import Workers
from sslsdata.store.rejected import describe_rejections
from sslsdata.store.workspace import Workspace
from sslsdata.translation.options import ProbeOptions
from sslsdata.translation.utterances import Reader, Utterance


@dataclass(frozen=True)
class Material:
    """`own` and `added` are for training. `notes` say what was left out, and `failures` counts the unreadable."""

    own: list[Utterance]
    added: list[Utterance]
    dev: list[Utterance]
    scored: list[Utterance]
    features: str
    notes: list[str]
    failures: int


def gather_material(workspaces: Sequence[Workspace], options: ProbeOptions, workers: Workers) -> Material:
    parts = read_parts(workspaces, replace(options, splits=("train",)))
    readers = [Reader(part, tokens=options.tokens, gpus=options.gpus) for part in parts]
    base, split = parts[0], options.scored_split
    if options.add:
        require_same_features(parts)
        held_out = held_out_of(base, options)
        parts = merged(parts, held_out, keep_duplicates=bool(options.keep_duplicates), workers=workers)
    held = {name: readers[0].read(_whole_split(base, name, options)) for name in dict.fromkeys(("dev", split))}
    own, *others = [reader.read(part.items) for reader, part in zip(readers, parts, strict=True)]
    added = [each for utterances in others for each in utterances]
    failed = [rejection for reader in readers for rejection in reader.failed]
    notes = [*_left_out(parts), *describe_rejections(failed)]
    for problem, holds in (
        (f"The {split} split has no pair to score", not held[split]),
        (f"{base.name} has no pair to train on", not own),
        ("--add brings no pair", options.add and not added),
    ):
        if holds:
            raise UsageError("\n".join([f"{problem}, so there are too few to judge by.", *notes]))
    return Material(own, added, held["dev"], held[split], readers[0].description, notes, len(failed))


def _whole_split(base: Part, split: str, options: ProbeOptions) -> list[Item]:
    pairs, unrepeated = at_true_times(base.pairs, base.pieces), replace(options, keep_duplicates=False)
    safe, _ = safe_pairs(base.workspace, pairs, base.pieces, unrepeated, for_trainer=True)
    return items_of([pair for pair in safe if pair.split == split and pair.text], base.pieces)


def _left_out(parts: Sequence[Part]) -> list[str]:
    return [
        f"Left out of {part.name}: {counted(count, 'pair')} {reason}."
        for part in parts
        for reason, count in part.left_out.most_common()
        if reason != OTHER_SPLIT
    ]
