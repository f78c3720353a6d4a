"""`tokenize-signs`: divides pairs into signs, and gives the report the SAGE supplement's Table 2 and Figure 3."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sslsdata.commands import Step
from sslsdata.errors import BadFileError, SslsdataError, UsageError
from sslsdata.features.backbone import BACKBONES, ExtractOptions
from sslsdata.features.extract import can_extract, extract_features
from sslsdata.messages import Outcome, shell_words
from sslsdata.records import FRAMES_PER_SECOND, SPLITS, Pair, Piece, Span, clips_within
from sslsdata.research.options import TokenizeOptions
from sslsdata.research.sign_tokens import NO_TAGGER, FileTags, ModelTags, settle_source, tag_source, tokenize_pairs
from sslsdata.research.signs import segment_means
from sslsdata.review.report import write_report
from sslsdata.runner.workers import ProcessOptions, Workers
from sslsdata.store.embeddings import EmbeddingStore
from sslsdata.store.features import FeatureStore, current_features, describe_features
from sslsdata.store.pairs import read_pairs, require_current_pairs
from sslsdata.store.pieces import read_pieces
from sslsdata.store.signs import Segments, write_sign_pictures
from sslsdata.store.workspace import Workspace
from sslsdata.video.read import read_frames
from sslsdata.video.write import encode_picture

if TYPE_CHECKING:
    from sslsdata.models.checkpoints import Checkpoint

LONGEST_EXAMPLE_FRAMES = 12 * FRAMES_PER_SECOND
_PICTURE_HEIGHT = 96
_FRAMES_PER_PICTURE = 4
_MOST_PICTURES_PER_SIGN = 5
# Columns that change less than this share of the most are taken for background.
_BACKGROUND_CHANGE = 0.1
_CONTEXT_FRAMES = FRAMES_PER_SECOND

OPTIONS = (TokenizeOptions, ProcessOptions)
HELP = """\
Tags come from --tags, from a tagger that `sslsdata train --model sign-tagger` made, or else from a built-in
rule on changes in the features. `sslsdata export --tokens` writes the result. See docs/research.md."""


@dataclass(frozen=True)
class Reduction:
    """Means per pair. `ratio` is tokens over frames, and `fallback` the share of tokens that hold no sign."""

    split: str
    pairs: int
    frames: float
    tokens: float
    ratio: float
    fallback: float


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
    if isinstance(source, ModelTags):
        spec = source.store.spec
        can_compute = spec.backbone in BACKBONES and can_extract(spec.backbone, pieces)
        if can_compute and len(source.store.entries(pieces)) < len(pieces):
            on_gpus = replace(workers, gpus=options.gpus)
            outcome = extract_features(workspace, spec, on_gpus, make_current=not workspace.record.features)
    if not workspace.record.features:
        outcome = extract_features(workspace, ExtractOptions(backbone="motion"), workers)
    signs, tokenized = tokenize_pairs(workspace, pieces, pairs, source, options.fallback_frames)
    workspace.remember(tokens=settled)
    table, spec = reductions(pairs, signs), current_features(workspace).spec
    notes = _write_pictures(workspace, pieces, pairs, signs, table, options)
    write_report(workspace)
    if spec.backbone == "motion":
        command = workspace.command("extract-features")
        notes.append(f"Motion features are too poor to translate from. For better tokens, first run {command}.")
    if isinstance(source, FileTags):
        notes += source.files.notes()
    lines = [
        f"Tags are from {source.description}.",
        f"Tokens are means of {describe_features(spec)}.",
        *notes,
        "",
        f"{'split':<6}{'pairs':>9}{'mean frames':>13}{'mean tokens':>13}{'reduction ratio':>17}{'fallback':>10}",
        *(
            f"{row.split:<6}{row.pairs:>9,}{row.frames:>13.1f}{row.tokens:>13.1f}{row.ratio:>17.3f}{row.fallback:>10.1%}"
            for row in table
        ),
        "",
        f"Signs:     {workspace.shown('signs.parquet')}",
        f"Tokens:    {workspace.shown('tokens')}",
        f"Report:    {workspace.shown('report.html')}#signs",
    ]
    return outcome + tokenized + Outcome(tuple(lines))


def reductions(pairs: Sequence[Pair], signs: Mapping[str, Segments]) -> list[Reduction]:
    rows = []
    for split in (*SPLITS, "all"):
        if own := [signs[pair.id] for pair in pairs if pair.id in signs and split in (pair.split, "all")]:
            frames = int(sum(each.edges[-1] - each.edges[0] for each in own))
            fallback = np.concatenate([each.fallback for each in own])
            count, tokens = len(own), len(fallback)
            rows.append(Reduction(split, count, frames / count, tokens / count, tokens / frames, fallback.mean()))
    return rows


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
    write_sign_pictures(workspace, {"table": [vars(row) for row in table], "examples": examples, "options": typed})
    return notes


def choose_examples(pairs: Sequence[Pair], signs: Mapping[str, Segments], count: int) -> list[Pair]:
    """Evenly over the corpus, among those that are short enough to take in at a glance."""
    edges = ((pair, signs[pair.id].edges) for pair in pairs if pair.id in signs)
    tokenized = [(pair, own[-1] - own[0] <= LONGEST_EXAMPLE_FRAMES) for pair, own in edges]
    fit = [pair for pair, is_short in tokenized if is_short] or [pair for pair, _ in tokenized]
    count = min(count, len(fit))
    return [fit[(2 * number + 1) * len(fit) // (2 * count)] for number in range(count)]


def _strips(piece: Piece, edges: np.ndarray) -> list[str]:
    """Return a strip of evenly spaced frames for each segment, as a data URL."""
    span, chosen = Span(int(edges[0]), int(edges[-1])), []
    for start, end in pairwise(edges - span.start):
        count = min(-(-(end - start) // _FRAMES_PER_PICTURE), _MOST_PICTURES_PER_SIGN)
        chosen.append(start + (2 * np.arange(count) + 1) * (end - start) // (2 * count))
    wanted = set(np.concatenate(chosen).tolist())
    try:
        frames = read_frames(
            list(clips_within(piece.clips, span)),
            size=lambda width, height: (max(round(width * _PICTURE_HEIGHT / height), 2), _PICTURE_HEIGHT),
            pixel_format="rgb24",
        )
        shown = np.stack([frame for number, frame in enumerate(frames) if number in wanted])
    except BadFileError:  # The features may be here without their video.
        return []
    change = np.ptp(shown, axis=0).mean(axis=(0, 2))
    moving = np.flatnonzero(change >= _BACKGROUND_CHANGE * change.max())
    groups = np.split(shown[:, :, moving[0] : moving[-1] + 1], np.cumsum([len(each) for each in chosen])[:-1])
    strips = (encode_picture(np.concatenate(group, axis=1), "jpeg") for group in groups)
    return [f"data:image/jpeg;base64,{base64.b64encode(data).decode()}" for data in strips]


def word_maps(
    workspace: Workspace, source: str, examples: Sequence[tuple[Pair, Piece, Segments]]
) -> dict[str, dict[str, Any]]:
    """By pair id, the `words`, and for each a row of `similarities` to the tokens. Empty without a match head."""
    from transformers import AutoTokenizer

    from sslsdata.models.checkpoints import load_checkpoint

    checkpoint = load_checkpoint(source)
    if not checkpoint.network.match or not checkpoint.text_model or not checkpoint.weights.match:
        return {}
    try:
        tokenizer = AutoTokenizer.from_pretrained(checkpoint.text_model)
    except (OSError, ValueError) as error:
        raise UsageError(f"the tokenizer of {checkpoint.text_model} cannot be loaded ({error})") from error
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
        similarities = _similarities(checkpoint, entry.mapped(), segments.edges - piece.offset, pair.text, vectors)
        rows = [[round(value, 2) for value in similarities[owners == word].max(axis=0).tolist()] for word in words]
        if words:
            maps[pair.id] = {"words": list(words.values()), "similarities": rows}
    return maps


def _similarities(
    checkpoint: "Checkpoint", rows: np.ndarray, edges: np.ndarray, text: str, vectors: np.ndarray
) -> np.ndarray:
    """Parts of words by segments: the dot product of the part's vector with the segment's mean, in the shared space."""
    from sslsdata.models.scoring import match_of, observe

    spec = checkpoint.features
    first_row = max(int(edges[0]) - _CONTEXT_FRAMES, 0) // spec.stride
    near = np.array(rows[first_row : spec.rows(int(edges[-1]) + _CONTEXT_FRAMES)])
    evidence = observe(checkpoint, near, len(near) * spec.stride, [text], [vectors])
    match = match_of(evidence)
    assert match
    steps = (np.arange(edges[0], edges[-1]) - first_row * spec.stride) // evidence.stride
    return match.tokens @ segment_means(match.step_vectors[steps], edges - edges[0]).T
