"""`tokenize-signs`: chooses the source of tags, makes features if there are none, and updates the report."""

import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.commands import Step
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.features.backbone import ExtractOptions
from sslsdata.features.extract import extract_features
from sslsdata.messages import Outcome, counted
from sslsdata.records import Pair, Piece
from sslsdata.research.options import TokenizeOptions
from sslsdata.research.sign_examples import Reduction, choose_examples, describe_example, reductions, word_maps
from sslsdata.research.sign_tokens import NO_TAGGER, FileTags, settle_source, tag_source, tokenize_pairs
from sslsdata.review.report import write_report
from sslsdata.runner.workers import ProcessOptions, Workers
from sslsdata.store.features import current_features, describe_features
from sslsdata.store.pairs import read_pairs, require_current_pairs
from sslsdata.store.pieces import read_pieces
from sslsdata.store.signs import Segments, write_sign_pictures
from sslsdata.store.workspace import Workspace

OPTIONS = (TokenizeOptions, ProcessOptions)
HELP = """\
Tags come from --tags, from a tagger that `sslsdata train --model sign-tagger` made, or else from a built-in
rule on changes in the features. `sslsdata export --tokens` writes the result. See docs/signs.md."""


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(partial(tokenize_signs, options=TokenizeOptions.of(given), workers=ProcessOptions.of(given).chosen()))


def tokenize_signs(workspace: Workspace, options: TokenizeOptions, workers: Workers) -> Outcome:
    pieces = read_pieces(workspace)
    require_current_pairs(workspace, pieces)
    if not (pairs := list(read_pairs(workspace))):
        raise UsageError(f"The last cut gave no pairs. {workspace.shown('rejected.parquet')} says why.")
    if unknown := set(options.show) - {pair.id for pair in pairs}:
        raise UsageError(f"--show {min(unknown)}: no pair has this id. The report's Signs page gives the ids.")
    settled = settle_source(workspace, options)
    source, outcome = tag_source(workspace, settled, pieces, pairs, options.gpus), Outcome()
    if options.tagger and options.tagger != NO_TAGGER:
        workspace.remember(tagger=Path(str(settled.tagger)))
    if not workspace.record.features:
        outcome = extract_features(workspace, ExtractOptions(backbone="motion"), workers)
    signs, tokenized = tokenize_pairs(workspace, pieces, pairs, source, options.fallback_frames)
    workspace.remember(tokens=settled)
    table, spec = reductions(pairs, signs), current_features(workspace).spec
    notes = _write_pictures(workspace, pieces, pairs, signs, table, options)
    write_report(workspace)
    if spec.backbone == "motion":
        notes.append("Motion features show where things change, but are too poor to translate from. For tokens to")
        notes.append("train on, run `sslsdata extract-features`, and then this command again.")
    if isinstance(source, FileTags) and (unused := source.files.unused):
        notes.append(f"Not in the workspace, and so not used: {counted(len(unused), 'name')}, such as {unused[0]}.")
    lines = [
        f"Tags are from {source.description}.",
        f"Tokens are means of {describe_features(spec)}.",
        *notes,
        "",
        *_describe_reductions(table),
        "",
        f"Signs:     {workspace.shown('signs.parquet')}",
        f"Tokens:    {workspace.shown('tokens')}",
        f"Report:    {workspace.shown('report.html')}#signs",
    ]
    return outcome + tokenized + Outcome(tuple(lines))


def _write_pictures(
    workspace: Workspace,
    pieces: Sequence[Piece],
    pairs: Sequence[Pair],
    signs: dict[str, Segments],
    table: Sequence[Reduction],
    options: TokenizeOptions,
) -> list[str]:
    """The tokens are stored by now, so a picture that cannot be made is worth a note and no more."""
    by_id = {piece.piece_id: piece for piece in pieces}
    named = [pair for pair in pairs if pair.id in options.show and pair.id in signs]
    shown = dict.fromkeys([*named, *choose_examples(pairs, signs, options.examples)])
    chosen = [(pair, by_id[pair.piece_id], signs[pair.id]) for pair in shown]
    maps, notes = {}, []
    if chosen and (checkpoint := workspace.record.checkpoint):
        try:
            maps = word_maps(workspace, checkpoint, chosen)
        except (SslsdataError, ModuleNotFoundError) as error:
            notes.append(f"The report has no maps of tokens against words: {error}")
    examples = [describe_example(*example) | {"map": maps.get(example[0].id)} for example in chosen]
    # The report's command for showing another pair must give the same tokens.
    given = {"--tags": options.tags and options.tags.resolve(), "--tier": options.tier}
    given |= {"--tagger": NO_TAGGER if options.tagger == NO_TAGGER else None}
    words = [word for flag, value in given.items() if value for word in (flag, str(value))]
    typed = shlex.join([*words, "--fallback-frames", str(options.fallback_frames)])
    write_sign_pictures(workspace, {"table": [vars(row) for row in table], "examples": examples, "options": typed})
    return notes


def _describe_reductions(table: Sequence[Reduction]) -> list[str]:
    return [
        f"{'split':<6}{'pairs':>9}{'mean frames':>13}{'mean tokens':>13}{'reduction ratio':>17}{'fallback':>10}",
        *(
            f"{row.split:<6}{row.pairs:>9,}{row.frames:>13.1f}{row.tokens:>13.1f}{row.ratio:>17.3f}{row.fallback:>10.1%}"
            for row in table
        ),
    ]
