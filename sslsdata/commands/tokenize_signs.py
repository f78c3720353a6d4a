"""`tokenize-signs`: divides pairs into signs, and gives the report the SAGE supplement's Table 2 and Figure 3."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sslsdata.commands import Step
from sslsdata.errors import BadFileError, SslsdataError, UsageError, from_the_hub
from sslsdata.features.backbone import ExtractOptions
from sslsdata.features.extract import ensure_features, extract_features
from sslsdata.messages import Outcome, shell_words
from sslsdata.records import FRAMES_PER_SECOND, SPLITS, Pair, Piece, Span, clips_within
from sslsdata.research.options import TokenizeOptions
from sslsdata.research.sign_tokens import NO_TAGGER, SignFinder, settle_source, tokenize_pairs
from sslsdata.review.report import write_report
from sslsdata.runner.workers import ProcessOptions, Workers
from sslsdata.store.embeddings import EmbeddingStore
from sslsdata.store.features import FeatureStore, current_features, describe_features
from sslsdata.store.pairs import read_pairs, require_current_pairs
from sslsdata.store.pieces import read_pieces
from sslsdata.store.signs import Segments, write_sign_plots
from sslsdata.store.workspace import Workspace
from sslsdata.video.read import read_frames
from sslsdata.video.write import encode_image

LONGEST_EXAMPLE_FRAMES = 12 * FRAMES_PER_SECOND
_STRIP_HEIGHT = 96
_FRAMES_PER_SHOWN = 4
_MOST_SHOWN_PER_SIGN = 5
# Columns that change less than this share of the most are taken for background.
_BACKGROUND_CHANGE = 0.1
_TABLE_ROW = "{split:<6}{pairs:>9,}{frames:>13.1f}{tokens:>13.1f}{ratio:>17.3f}{fallback:>10.1%}"

OPTIONS = (TokenizeOptions, ProcessOptions)
HELP = """\
Tags come from --tags, from a tagger that `sslsdata train --model sign-tagger` made, or else from a built-in
rule on changes in the features. `sslsdata export --tokens` writes the result. See docs/research.md."""


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(partial(tokenize_signs, options=TokenizeOptions.of(given), workers=ProcessOptions.of(given).chosen()))


def tokenize_signs(workspace: Workspace, options: TokenizeOptions, workers: Workers) -> Outcome:
    pieces = read_pieces(workspace)
    require_current_pairs(workspace, pieces)
    if not (pairs := read_pairs(workspace)):
        raise UsageError(f"The last cut gave no pairs. {workspace.shown('rejected.parquet')} says why.")
    if unknown := set(options.show) - {pair.id for pair in pairs}:
        raise UsageError(f"--show {min(unknown)}: no pair has this id. The report's Signs page gives the ids.")
    settled = settle_source(workspace, options)
    finder, outcome = SignFinder(workspace, settled, pieces, pairs, options.gpus), Outcome()
    if finder.tagger:
        workspace.remember(tagger=Path(str(settled.tagger)))
        outcome = ensure_features(
            workspace, finder.tagger.network.features, pieces, replace(workers, gpus=options.gpus)
        )
    if not workspace.record.features:
        outcome = extract_features(workspace, ExtractOptions(backbone="motion"), workers)
    by_id = {piece.piece_id: piece for piece in pieces}
    signs, tokenized = tokenize_pairs(workspace, by_id, pairs, finder)
    workspace.remember(tokens=settled)
    table, spec = _reductions(pairs, signs), current_features(workspace).spec
    notes = _write_examples(workspace, by_id, [pair for pair in pairs if pair.id in signs], signs, table, options)
    write_report(workspace)
    if spec.backbone == "motion":
        command = workspace.command("extract-features")
        notes.append(f"Motion features are too poor to translate from. For better tokens, first run {command}.")
    lines = [
        f"Tags are from {finder.source}.",
        f"Tokens are means of {describe_features(spec)}.",
        *notes,
        *(finder.files.notes() if finder.files else ()),
        "",
        f"{'split':<6}{'pairs':>9}{'mean frames':>13}{'mean tokens':>13}{'reduction ratio':>17}{'fallback':>10}",
        *map(_TABLE_ROW.format_map, table),
        "",
        f"Signs:     {workspace.shown('signs.parquet')}",
        f"Tokens:    {workspace.shown('tokens')}",
        f"Report:    {workspace.shown('report.html')}#signs",
    ]
    export = workspace.command("export webdataset token-set --tokens")
    return outcome + tokenized + Outcome(tuple(lines), next_step=f"Next, export the tokens: {export}")


def _reductions(pairs: Sequence[Pair], signs: Mapping[str, Segments]) -> list[dict[str, Any]]:
    """Return means per pair for each split. `fallback` is the share of tokens that hold no sign."""
    rows = []
    for split in (*SPLITS, "all"):
        if own := [signs[pair.id] for pair in pairs if pair.id in signs and split in (pair.split, "all")]:
            frames = int(sum(each.edges[-1] - each.edges[0] for each in own))
            fallback = np.concatenate([each.fallback for each in own])
            means = {"pairs": len(own), "frames": frames / len(own), "tokens": len(fallback) / len(own)}
            rows.append({"split": split, **means, "ratio": len(fallback) / frames, "fallback": fallback.mean()})
    return rows


def _write_examples(
    workspace: Workspace,
    pieces: Mapping[str, Piece],
    pairs: Sequence[Pair],
    signs: dict[str, Segments],
    table: list[dict[str, Any]],
    options: TokenizeOptions,
) -> list[str]:
    """The tokens are stored by now, so an example that cannot be made is worth a note and no more."""
    # Beside those that were named, some that are short enough to take in at a glance, evenly over the corpus.
    short = [pair for pair in pairs if np.ptp(signs[pair.id].edges) <= LONGEST_EXAMPLE_FRAMES] or pairs
    count = min(options.examples, len(short))
    shown = [pair for pair in pairs if pair.id in options.show] + [short[at] for at in _evenly(count, len(short))]
    chosen = [(pair, pieces[pair.piece_id], signs[pair.id]) for pair in dict.fromkeys(shown)]
    maps, notes = {}, []
    if chosen and (checkpoint := workspace.record.checkpoint):
        try:
            maps = word_maps(workspace, checkpoint, chosen)
        except (SslsdataError, ModuleNotFoundError) as error:
            notes.append(f"The report has no maps of tokens against words: {error}")
    examples = [
        {
            "id": pair.id,
            "video": pair.video,
            "text": pair.text,
            "edges": segments.edges.tolist(),
            "fallback": segments.fallback.tolist(),
            "strips": _strips(piece, segments.edges - piece.offset),
            "map": maps.get(pair.id),
        }
        for pair, piece, segments in chosen
    ]
    # The report's command for showing another pair must give the same tokens.
    given = {"--tags": options.tags and options.tags.resolve(), "--tier": options.tier}
    given |= {"--tagger": NO_TAGGER if options.tagger == NO_TAGGER else None}
    words = [word for flag, value in given.items() if value for word in (flag, str(value))]
    typed = shell_words(*words, "--fallback-frames", options.fallback_frames)
    write_sign_plots(workspace, {"table": table, "examples": examples, "options": typed})
    return notes


def _evenly(count: int, length: int) -> np.ndarray:
    """Return the middles of so many equal parts of `range(length)`."""
    return (2 * np.arange(count) + 1) * length // max(2 * count, 1)


def _strips(piece: Piece, edges: np.ndarray) -> list[str]:
    """Return a strip of evenly spaced frames for each segment, as a data URL."""
    span, chosen = Span(int(edges[0]), int(edges[-1])), []
    for start, end in pairwise(edges - span.start):
        count = min(-(-(end - start) // _FRAMES_PER_SHOWN), _MOST_SHOWN_PER_SIGN)
        chosen.append(start + _evenly(count, end - start))
    wanted = set(np.concatenate(chosen).tolist())
    try:
        frames = read_frames(
            clips_within(piece.clips, span),
            size=lambda width, height: (max(round(width * _STRIP_HEIGHT / height), 2), _STRIP_HEIGHT),
            pixel_format="rgb24",
        )
        shown = np.stack([frame for number, frame in enumerate(frames) if number in wanted])
    except BadFileError:  # The features may be here without their video.
        return []
    change = np.ptp(shown, axis=0).mean(axis=(0, 2))
    moving = np.flatnonzero(change >= _BACKGROUND_CHANGE * change.max())
    groups = np.split(shown[:, :, moving[0] : moving[-1] + 1], np.cumsum([len(each) for each in chosen])[:-1])
    strips = (encode_image(np.concatenate(group, axis=1), "jpeg") for group in groups)
    return [f"data:image/jpeg;base64,{base64.b64encode(data).decode()}" for data in strips]


def word_maps(
    workspace: Workspace, source: str, examples: Sequence[tuple[Pair, Piece, Segments]]
) -> dict[str, dict[str, Any]]:
    """By pair id, the `words`, and for each a row of `similarities` to the tokens. Empty without a match head."""
    from transformers import AutoTokenizer

    from sslsdata.models.checkpoints import load_checkpoint
    from sslsdata.models.scoring import token_similarities

    checkpoint = load_checkpoint(source)
    if not checkpoint.network.match or not checkpoint.text_model or not checkpoint.weights.match:
        return {}
    with from_the_hub(f"the tokenizer of {checkpoint.text_model} cannot be loaded."):
        tokenizer = AutoTokenizer.from_pretrained(checkpoint.text_model)
    store, embeddings = FeatureStore(workspace, checkpoint.features), EmbeddingStore(workspace, checkpoint.text_model)
    stored, maps = store.index(), {}
    for pair, piece, segments in examples:
        if not (entry := stored.get(store.key(piece))) or embeddings.missing([pair.text]):
            continue
        vectors, parts = embeddings.read(pair.text), tokenizer(pair.text, split_special_tokens=True)
        owners = np.array([-1 if word is None else word for word in parts.word_ids()])
        # A text beyond the encoder's limit was embedded in parts, with further markers between them.
        if len(owners) != len(vectors):
            continue
        words = {
            word: pair.text[slice(*parts.word_to_chars(word))].strip()
            for word in np.unique(owners[owners >= 0]).tolist()
        }
        words = {word: text for word, text in words.items() if any(letter.isalnum() for letter in text)}
        similarities = token_similarities(checkpoint, entry.mapped(), segments.edges - piece.offset, vectors)
        rows = [[round(value, 2) for value in similarities[owners == word].max(axis=0).tolist()] for word in words]
        if words:
            maps[pair.id] = {"words": list(words.values()), "similarities": rows}
    return maps
