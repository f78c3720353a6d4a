"""Trains the sign tagger on glosses or a table of signs, and scores it beside the built-in rule."""

import copy
import hashlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from torch import Tensor
from torch.nn import functional

from sslsdata.alignment.labels import nearest_rows
from sslsdata.errors import BadFileError, SslsdataError, UsageError
from sslsdata.messages import Outcome, counted, track
from sslsdata.records import FRAMES_PER_SECOND, SPLITS, FeatureSpec, Piece, Rejection, Span
from sslsdata.research.options import FALLBACK_FRAMES, TaggerOptions
from sslsdata.research.sign_files import Marked, SignFiles, SignReader, find_sign_files, names_in
from sslsdata.research.sign_tags import BEGIN, OUTSIDE, UNKNOWN, first_begins, rule_tags, segment_edges, sign_f1
from sslsdata.research.tagger import (
    TAGGER_FILE,
    Tagger,
    TaggerNetwork,
    Thresholds,
    chances,
    load_tagger,
    tagger_bytes,
    tags_from_chances,
    window_of,
)
from sslsdata.runner.workers import count_gpus
from sslsdata.store.features import FeatureStore, current_features
from sslsdata.store.files import replacing
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import describe_rejections
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace
from sslsdata.train.loop import cosine_share

# Glossing often covers only a part of a video. Further than this from any gloss, a frame is not taken for rest.
GLOSSED_REACH_FRAMES = 2 * FRAMES_PER_SECOND


@dataclass(frozen=True)
class TaggedPiece:
    """`tags` are UNKNOWN except in `stretches`, each of which is judged as one clip."""

    piece: Piece
    features: Entry
    tags: np.ndarray
    stretches: list[Span]


def tagged_piece(piece: Piece, features: Entry, parts: Iterable[Marked]) -> TaggedPiece:
    tags, stretches = np.full(piece.frames, UNKNOWN, np.int8), []
    for part in parts:
        known = maximum_filter1d(part.tags != OUTSIDE, 2 * GLOSSED_REACH_FRAMES + 1) | part.exhaustive
        for start, end in _runs(known):
            stretches.append(Span(start, end).shifted(part.start))
            tags[stretches[-1].start : stretches[-1].end] = part.tags[start:end]
    return TaggedPiece(piece, features, tags, stretches)


def true_signs(tags: np.ndarray) -> list[Span]:
    begins = np.flatnonzero(first_begins(tags))
    stops = np.concatenate([begins, np.flatnonzero(tags == OUTSIDE), [len(tags)]])
    stops.sort()
    return list(map(Span, begins.tolist(), stops[stops.searchsorted(begins, "right")].tolist()))


def judge(examples: Sequence[TaggedPiece], tags: Iterable[np.ndarray]) -> float:
    """Sign F1@50 of the segments that these tags give, one array for each piece."""
    return sign_f1(
        (segment_edges(found[span.start : span.end]), true_signs(example.tags[span.start : span.end]))
        for example, found in zip(examples, tags, strict=True)
        for span in example.stretches
    )


def judge_rule(examples: Sequence[TaggedPiece], spec: FeatureSpec) -> float:
    def tags(example: TaggedPiece, span: Span) -> np.ndarray:
        rows = example.features.mapped()
        return rule_tags(rows[nearest_rows(span, spec, len(rows))])

    return judge(examples, _by_stretch(examples, tags))


def judge_fixed_windows(examples: Sequence[TaggedPiece]) -> float:
    def tags(example: TaggedPiece, span: Span) -> np.ndarray:
        return np.where(np.arange(span.length) % FALLBACK_FRAMES, OUTSIDE, BEGIN)

    return judge(examples, _by_stretch(examples, tags))


def _by_stretch(
    examples: Sequence[TaggedPiece], tags_of: Callable[[TaggedPiece, Span], np.ndarray]
) -> Iterator[np.ndarray]:
    for example in examples:
        tags = example.tags.copy()
        for span in example.stretches:
            tags[span.start : span.end] = tags_of(example, span)
        yield tags


def _runs(mask: np.ndarray) -> list[list[int]]:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


# A few minutes of glosses would otherwise give too few steps to learn from.
LEAST_STEPS_PER_EPOCH = 50
# A begin tag that is a frame off is nearly right.
_BEGIN_SHAPE = (0.15, 0.6, 1.0, 0.6, 0.15)
_THRESHOLDS = [Thresholds(*values) for values in product((0.2, 0.3, 0.4, 0.5, 0.6), (0.2, 0.5))]
_WINDOWS_FOR_STATISTICS = 256
_WEIGHT_DECAY = 0.05


def fit_tagger(
    train: Sequence[TaggedPiece], dev: Sequence[TaggedPiece], spec: FeatureSpec, options: TaggerOptions, device: str
) -> Tagger:
    torch.manual_seed(options.seed)
    network = TaggerNetwork(spec, width=options.width, layers=options.layers)
    windows = _Windows(train, network, np.random.default_rng(options.seed))
    network.fit_scales(windows.draw(_WINDOWS_FOR_STATISTICS)[0])
    optimiser = torch.optim.AdamW(network.to(device).parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    steps = max(windows.per_epoch // options.batch_size, LEAST_STEPS_PER_EPOCH)
    deadline_seconds, began = 60 * (options.cpu_minutes or math.inf), time.process_time()
    best, best_f1, progress = network, -1.0, 0.0
    for step in track(range(options.epochs * steps), "Training the tagger", options.epochs * steps):
        optimiser.param_groups[0]["lr"] = cosine_share(progress) * options.learning_rate
        _step(network, optimiser, *(tensor.to(device) for tensor in windows.draw(options.batch_size)))
        progress = max((step + 1) / (options.epochs * steps), (time.process_time() - began) / deadline_seconds)
        if (step + 1) % steps == 0 or progress >= 1:
            f1, _ = _best_thresholds(network, dev, [Thresholds()])
            if f1 >= best_f1:
                best, best_f1 = copy.deepcopy(network), f1
        if progress >= 1:
            break
    return Tagger(best.eval(), _best_thresholds(best, dev, _THRESHOLDS)[1])


class _Windows:
    """Draws windows around frames whose tags are known, each frame as likely as any other."""

    def __init__(self, examples: Sequence[TaggedPiece], network: TaggerNetwork, random: np.random.Generator) -> None:
        self._stretches = [(example, span) for example in examples for span in example.stretches]
        self._ends = np.cumsum([span.length for _, span in self._stretches])
        self._rows, self._stride, self._random = network.window_rows, network.features.stride, random
        self.per_epoch = int(self._ends[-1]) // (self._rows * self._stride)

    def draw(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """The rows, and for each frame its two targets and whether they are known."""
        rows, targets, known = [], [], []
        for position in self._random.integers(self._ends[-1], size=count):
            place = self._ends.searchsorted(position, "right")
            example, span = self._stretches[place]
            first = (span.end - (self._ends[place] - position)) // self._stride - self._rows // 2
            rows.append(window_of(example.features.mapped(), first, self._rows))
            frames = np.arange(first * self._stride, (first + self._rows) * self._stride)
            is_in_piece = (frames >= 0) & (frames < len(example.tags))
            tags = np.where(is_in_piece, example.tags.take(frames, mode="clip"), UNKNOWN)
            begins = np.convolve(first_begins(tags), _BEGIN_SHAPE, "same").clip(max=1)
            targets.append(np.stack([begins, tags != OUTSIDE], axis=1).astype(np.float32))
            known.append(tags != UNKNOWN)
        return torch.from_numpy(np.stack(rows)), torch.from_numpy(np.stack(targets)), torch.from_numpy(np.stack(known))


def _step(
    network: TaggerNetwork, optimiser: torch.optim.Optimizer, rows: Tensor, targets: Tensor, known: Tensor
) -> None:
    optimiser.zero_grad()
    functional.binary_cross_entropy_with_logits(network(rows)[known], targets[known]).backward()
    if not torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True).isfinite():
        raise SslsdataError("The tagger's loss turned NaN. Try a lower learning_rate.")
    optimiser.step()


def _best_thresholds(
    network: TaggerNetwork, examples: Sequence[TaggedPiece], candidates: Sequence[Thresholds]
) -> tuple[float, Thresholds]:
    found = [chances(network, example.features.mapped()) for example in examples]
    scored = [(judge(examples, (tags_from_chances(own, each) for own in found)), each) for each in candidates]
    return max(scored, key=lambda entry: entry[0])


_OWN_PATH = "checkpoints/sign-tagger.safetensors"


def train_tagger(workspace: Workspace, options: TaggerOptions) -> Outcome:
    """The workspace remembers the tagger apart from its sentence checkpoint."""
    assert options.signs
    out = Path(options.out).expanduser().resolve() if options.out else None
    if out and out.exists() and not TAGGER_FILE.describe(out):
        raise UsageError(f"{out} exists and is not a sign tagger, so it is not replaced.")
    device = "cuda" if count_gpus(options.gpus) else "cpu"
    pieces, store = read_pieces(workspace), current_features(workspace)
    files = find_sign_files(options.signs, names_in(pieces), tier=options.tier)
    examples, failed = _examples(pieces, store, files)
    if not examples:
        raise UsageError("\n".join([f"{options.signs} gave no signs to learn from.", *describe_rejections(failed)]))
    train, dev, test = ([example for example in examples if example.piece.split == split] for split in SPLITS)
    if not train:
        train, dev, test = examples, [], []

    tagger = fit_tagger(train, dev or train, store.spec, options, device)

    objection = _objection(tagger, dev or train, workspace.record.tagger)
    path = _store(workspace, tagger, out, is_adopted=not objection)
    lines = [f"Trained the sign tagger on {_count(train)}.", *describe_rejections(failed)]
    if files.unused:
        lines.append(f"Not in the workspace: {counted(len(files.unused), 'name')}, such as {files.unused[0]}.")
    lines += _scores(tagger, {"dev": dev, "test": test})
    if objection:
        lines.append(f"{objection}. It is used only if `sslsdata tokenize-signs --tagger` names it.")
    return Outcome((*lines, f"Tagger:    {workspace.shown(path)}"), len(failed), {"checkpoints": 1})


def _objection(tagger: Tagger, examples: Sequence[TaggedPiece], in_use: Path | None) -> str | None:
    """Why the new tagger should not become the workspace's. One for other features is no rival."""
    if (score := _f1(tagger, examples)) <= judge_fixed_windows(examples):
        return "It learnt little, and is no better than fixed windows"
    with suppress(UsageError):
        old = load_tagger(in_use) if in_use else None
        if old and old.network.features == tagger.network.features and (rival := _f1(old, examples)) > score:
            return f"Its sign F1@50 is {score:.1f}, against {rival:.1f} for the tagger in use"
    return None


def _store(workspace: Workspace, tagger: Tagger, out: Path | None, *, is_adopted: bool) -> Path:
    """The tagger that is not used, be it the new one or the old, is kept under a name of its own."""
    own, data = workspace.root / _OWN_PATH, tagger_bytes(tagger)

    def spare(content: bytes) -> Path:
        return own.with_stem(f"{own.stem}-{hashlib.sha256(content).hexdigest()[:12]}")

    files = {spare(old): old} if is_adopted and own.exists() and (old := own.read_bytes()) != data else {}
    paths = [own if is_adopted else spare(data)]
    if out and (is_adopted or out not in (own, workspace.record.tagger)):
        paths.append(out)
    for path, content in (files | dict.fromkeys(paths, data)).items():
        with replacing(path) as partial:
            partial.write_bytes(content)
    if is_adopted:
        workspace.remember(tagger=own)
    return paths[-1]


def _f1(tagger: Tagger, examples: Sequence[TaggedPiece]) -> float:
    return judge(examples, (tagger.tags(each.features.mapped(), each.piece.frames) for each in examples))


def _examples(
    pieces: Sequence[Piece], store: FeatureStore, files: SignFiles
) -> tuple[list[TaggedPiece], list[Rejection]]:
    reader, stored = SignReader(files, pieces), store.index(thorough=True)
    examples, failed = [], []
    for piece in pieces:
        try:
            if not (parts := list(reader.marked(piece))):
                continue
            if not (features := stored.get(store.key(piece))):
                raise BadFileError("it has no features. Run `sslsdata extract-features`")
        except BadFileError as error:
            failed.append(Rejection(piece.video, None, str(error)))
            continue
        if first_begins((example := tagged_piece(piece, features, parts)).tags).any():
            examples.append(example)
    return examples, failed


def _count(examples: Sequence[TaggedPiece]) -> str:
    signs = sum(int(first_begins(example.tags).sum()) for example in examples)
    return f"{counted(signs, 'sign')} of {counted(len(examples), 'piece')}"


def _scores(tagger: Tagger, held_out: dict[str, list[TaggedPiece]]) -> list[str]:
    lines = []
    for split, examples in held_out.items():
        if examples:
            own = _f1(tagger, examples)
            rule, fixed = judge_rule(examples, tagger.network.features), judge_fixed_windows(examples)
            role = ", which chose the epoch and thresholds" if split == "dev" else ""
            lines.append(
                f"Sign F1@50 on {split} ({_count(examples)}){role}: {own:.1f} "
                f"(built-in rule {rule:.1f}, windows of {FALLBACK_FRAMES} frames {fixed:.1f})."
            )
    return lines or ["No signs were held out in the dev or test split, so its accuracy is not known."]
