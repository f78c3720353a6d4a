"""The sign tagger, a Transformer that tags every frame that a row of features covers, and its training."""

import copy
import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from scipy.ndimage import maximum_filter1d
from scipy.signal import find_peaks
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import default_collate

from sslsdata.alignment.labels import runs_of
from sslsdata.corpus.footage.leaks import pieces_to_train_on
from sslsdata.errors import BadFileError, UsageError
from sslsdata.messages import Outcome, counted, shell_words
from sslsdata.models.checkpoints import NetworkFile
from sslsdata.models.layers import DilatedStack, Standardise
from sslsdata.records import FRAMES_PER_SECOND, SPLITS, FeatureSpec, Piece, Rejection, Span
from sslsdata.research.options import FALLBACK_FRAMES, HEADS, TaggerOptions
from sslsdata.research.signs import (
    BEGIN,
    INSIDE,
    OUTSIDE,
    UNKNOWN,
    Annotation,
    SignFiles,
    first_begins,
    frame_rows,
    rule_tags,
    segment_edges,
    sign_f1,
)
from sslsdata.runner.workers import count_gpus, own_device
from sslsdata.store.features import FeatureStore, current_features
from sslsdata.store.files import replacing
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import describe_rejections
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace
from sslsdata.train.examples import describe_data
from sslsdata.train.loop import Loop, TrainingConfig

TAGGER_FILE = NetworkFile("sign tagger", "sslsdata-sign-tagger", 1, "sslsdata train --model sign-tagger")
WINDOW_FRAMES = 128
_WINDOWS_PER_BATCH = 32
_SHORTEST_SIGN_FRAMES = 3
_CHANGE_SIDES_ROWS = (1, 2, 4, 6, 9, 14)
# Glossing often covers only a part of a video. Further than this from any gloss, a frame is not taken for rest.
GLOSSED_REACH_FRAMES = 2 * FRAMES_PER_SECOND
# A few minutes of glosses would otherwise give too few steps to learn from.
LEAST_STEPS_PER_EPOCH = 50
# A begin tag that is a frame off is nearly right.
_BEGIN_SHAPE = (0.15, 0.6, 1.0, 0.6, 0.15)
_WINDOWS_FOR_STATISTICS = 256
_WEIGHT_DECAY = 0.05
# Fewer signs in dev cannot show that one tagger is better than another.
_LEAST_DEV_SIGNS = 50
_OWN_PATH = "checkpoints/sign-tagger.safetensors"


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.queries_keys_values = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, steps: Tensor, bias: Tensor) -> Tensor:
        queries, keys, values = self.queries_keys_values(steps).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(queries, keys, values, attn_mask=bias)
        steps = steps + self.out(attended.transpose(1, 2).flatten(2))
        return steps + self.feed_forward(steps)


class TaggerNetwork(nn.Module):
    """Convolutions tell before from after, and attention prefers near rows, so no row needs to know its place."""

    trained_on: tuple[str, ...] = ()

    def __init__(self, features: FeatureSpec, *, width: int, layers: int) -> None:
        super().__init__()
        self.features, self.width = features, width
        self.standardise = Standardise(features.dimensions)
        # How much a change in each dimension counts, so that one in the background can be ignored.
        self.gains = nn.Parameter(torch.ones(features.dimensions))
        self.standardise_changes = Standardise(len(_CHANGE_SIDES_ROWS))
        self.stem = DilatedStack(features.dimensions + len(_CHANGE_SIDES_ROWS), width, layers=2, dropout=0.0)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(layers))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * features.stride))

    @property
    def window_rows(self) -> int:
        return self.features.rows(WINDOW_FRAMES)

    def fit_scales(self, rows: Tensor) -> None:
        self.standardise.fit(rows.flatten(0, 1))
        self.standardise_changes.fit(_changes(self.standardise(rows)).flatten(0, 1))

    def forward(self, rows: Tensor) -> Tensor:
        """From (windows, rows, dimensions), return logits of (windows, frames, 2): a sign begins, and is under way."""
        places = torch.arange(rows.shape[1], device=rows.device) * self.features.stride
        slopes = 0.5 ** torch.arange(1, HEADS + 1, device=rows.device)
        bias = -slopes[None, :, None, None] * (places[:, None] - places).abs()
        rows = self.standardise(rows)
        changes = self.standardise_changes(_changes(rows * self.gains / self.gains.square().mean().sqrt()))
        # These few inputs should weigh as much as all the others.
        changes = changes * (rows.shape[2] / len(_CHANGE_SIDES_ROWS)) ** 0.5
        steps = self.stem(torch.cat([rows, changes], dim=-1), rows.new_ones(rows.shape[:2]))
        for layer in self.layers:
            steps = layer(steps, bias)
        return self.head(steps).reshape(len(rows), -1, 2)


def _changes(rows: Tensor) -> Tensor:
    """At several scales, how far the rows before each one are from those after. Layers are slow to learn distances."""
    reach, count = max(_CHANGE_SIDES_ROWS), rows.shape[1]
    sums = rows[:, torch.arange(-reach - 1, count + reach).clamp(0, count - 1)].cumsum(1)

    def until(offset: int) -> Tensor:
        return sums[:, reach + offset :][:, :count]

    return torch.stack([(until(side) + until(-side) - 2 * until(0)).norm(dim=-1) for side in _CHANGE_SIDES_ROWS], -1)


@dataclass(frozen=True)
class Tagger:
    """`begin` is the least probability for a peak to be a begin tag, and `inside` for a frame to be inside a sign."""

    network: TaggerNetwork
    begin: float = 0.4
    inside: float = 0.5
    digest: str = ""

    def tags(self, rows: np.ndarray, frames: int | None = None) -> np.ndarray:
        begin, inside = probabilities(self.network, rows)[:frames].T
        peaks, _ = find_peaks(np.pad(begin, 1), height=self.begin, distance=_SHORTEST_SIGN_FRAMES)
        tags = np.where(inside >= self.inside, INSIDE, OUTSIDE).astype(np.int8)
        tags[peaks - 1] = BEGIN
        return tags

    def to_bytes(self) -> bytes:
        description = {
            "features": asdict(self.network.features),
            "size": {"width": self.network.width, "layers": len(self.network.layers)},
            "thresholds": {"begin": self.begin, "inside": self.inside},
        }
        return TAGGER_FILE.to_bytes(self.network, description)


def window_of(rows: np.ndarray, first: int, count: int) -> np.ndarray:
    """Beyond the video's ends, its first and last rows are held."""
    return rows[np.arange(first, first + count).clip(0, len(rows) - 1)].astype(np.float32)


@torch.inference_mode()
def probabilities(network: TaggerNetwork, rows: np.ndarray) -> np.ndarray:
    """Return (frames, 2) from (rows, dimensions). A video of any length is read in overlapping windows."""
    size, stride = network.window_rows, network.features.stride
    margin = size // 8
    firsts, kept = range(-margin, len(rows) - margin, size - 2 * margin), []
    for batch in range(0, len(firsts), _WINDOWS_PER_BATCH):
        windows = np.stack([window_of(rows, first, size) for first in firsts[batch : batch + _WINDOWS_PER_BATCH]])
        logits = network(torch.from_numpy(windows).to(network.standardise.mean.device))
        kept.append(logits[:, margin * stride : (size - margin) * stride].flatten(0, 1).sigmoid().cpu())
    return torch.cat(kept).numpy()[: len(rows) * stride]


def load_tagger(path: Path, device: str = "cpu") -> Tagger:
    def build(description: dict[str, Any], digest: str) -> Tagger:
        network = TaggerNetwork(FeatureSpec(**description["features"]), **description["size"])
        return Tagger(network, **description["thresholds"], digest=digest)

    return TAGGER_FILE.load(path, build, device)


@dataclass(frozen=True)
class TaggedPiece:
    """`tags` are UNKNOWN except in `stretches`, each of which is scored as one clip."""

    piece: Piece
    features: Entry
    tags: np.ndarray
    stretches: list[Span]


def tagged_piece(piece: Piece, features: Entry, parts: Iterable[Annotation]) -> TaggedPiece:
    tags, stretches = np.full(piece.frames, UNKNOWN, np.int8), []
    for part in parts:
        known = maximum_filter1d(part.tags != OUTSIDE, 2 * GLOSSED_REACH_FRAMES + 1) | part.exhaustive
        for run in runs_of(known):
            stretches.append(span := run.shifted(part.start))
            tags[span.start : span.end] = part.tags[run.start : run.end]
    return TaggedPiece(piece, features, tags, stretches)


def true_signs(tags: np.ndarray) -> list[Span]:
    begins = np.flatnonzero(first_begins(tags))
    stops = np.concatenate([begins, np.flatnonzero(tags == OUTSIDE), [len(tags)]])
    stops.sort()
    return list(map(Span, begins.tolist(), stops[stops.searchsorted(begins, "right")].tolist()))


def _f1(examples: Sequence[TaggedPiece], tags_in: Callable[[TaggedPiece, Span], np.ndarray]) -> float:
    """Return the sign F1@50 of the segments that these tags give."""
    return sign_f1(
        (segment_edges(tags_in(example, span)), true_signs(example.tags[span.start : span.end]))
        for example in examples
        for span in example.stretches
    )


def _tagger_f1(tagger: Tagger, examples: Sequence[TaggedPiece]) -> float:
    tags = {each.piece.piece_id: tagger.tags(each.features.mapped()) for each in examples}
    return _f1(examples, lambda each, span: tags[each.piece.piece_id][span.start : span.end])


def _fixed_windows_f1(examples: Sequence[TaggedPiece]) -> float:
    return _f1(examples, lambda _, span: np.full(span.length, OUTSIDE))


def fit_tagger(
    train: Sequence[TaggedPiece], dev: Sequence[TaggedPiece], spec: FeatureSpec, options: TaggerOptions
) -> Tagger:
    """Return the tagger of the epoch and the thresholds with the best F1 on `dev`."""
    torch.manual_seed(options.seed)
    network, device = TaggerNetwork(spec, width=options.width, layers=options.layers), own_device(options.gpus)
    stretches = [(example, span) for example in train for span in example.stretches]
    ends = np.cumsum([span.length for _, span in stretches])
    size, stride, random = network.window_rows, spec.stride, np.random.default_rng(options.seed)

    def window_at(position: int) -> tuple[np.ndarray, ...]:
        """Return the rows around one of all tagged frames, and for each frame its two targets and if they are known."""
        example, span = stretches[place := ends.searchsorted(position, "right")]
        first = (span.end - (ends[place] - position)) // stride - size // 2
        frames = np.arange(first * stride, (first + size) * stride)
        tags = np.where((frames >= 0) & (frames < len(example.tags)), example.tags.take(frames, mode="clip"), UNKNOWN)
        begins = np.convolve(first_begins(tags), _BEGIN_SHAPE, "same").clip(max=1)
        targets = np.stack([begins, tags != OUTSIDE], axis=1, dtype=np.float32)
        return window_of(example.features.mapped(), first, size), targets, tags != UNKNOWN

    def draw(count: int) -> list[Tensor]:
        return default_collate(list(map(window_at, random.integers(ends[-1], size=count))))

    network.fit_scales(draw(_WINDOWS_FOR_STATISTICS)[0])
    steps = max(int(ends[-1]) // (size * stride * options.batch_size), LEAST_STEPS_PER_EPOCH)
    config = TrainingConfig.of(options, optimiser=torch.optim.AdamW, weight_decay=_WEIGHT_DECAY, max_gradient_norm=1.0)
    loop = Loop(network.to(device), config)

    def losses(count: int, _: Generator) -> dict[str, Tensor]:
        rows, targets, known = (tensor.to(device) for tensor in draw(count))
        return {"tags": functional.binary_cross_entropy_with_logits(network(rows)[known], targets[known])}

    best, best_f1 = network, -1.0
    for _ in loop.epochs_of(lambda: loop.run_epoch(lambda _: [options.batch_size] * steps, losses)):
        if (f1 := _tagger_f1(Tagger(network), dev)) >= best_f1:
            best, best_f1 = copy.deepcopy(network).eval(), f1
    candidates = (Tagger(best, *thresholds) for thresholds in product((0.2, 0.3, 0.4, 0.5, 0.6), (0.2, 0.5)))
    return max(candidates, key=partial(_tagger_f1, examples=dev))


def train_tagger(workspace: Workspace, options: TaggerOptions) -> Outcome:
    """Train a tagger on `options.signs`. The workspace remembers it apart from its sentence checkpoint."""
    assert options.signs
    TAGGER_FILE.require_free(options.out)
    count_gpus(options.gpus)
    (pieces, notes), store = pieces_to_train_on(workspace), current_features(workspace)
    files = SignFiles(options.signs, options.tier, read_pieces(workspace))
    examples, failed = _examples(pieces, store, files)
    if not examples:
        raise UsageError("\n".join([f"{options.signs} gave no signs to learn from.", *describe_rejections(failed)]))
    train, dev, test = ([example for example in examples if example.piece.split == split] for split in SPLITS)
    if not train:
        train, dev, test = examples, [], []
    tagger = fit_tagger(train, dev or train, store.spec, options)
    tagger.network.trained_on = (describe_data(workspace, [example.piece for example in train + dev]),)
    lines = [f"Trained the sign tagger on {counted(_signs(train), 'sign')}."]
    lines += [*describe_rejections(failed), *files.notes()]
    for title, held_out in {"dev, which chose the epoch": dev, "test": test}.items():
        if _signs(held_out) >= _LEAST_DEV_SIGNS:
            own, fixed = _tagger_f1(tagger, held_out), _fixed_windows_f1(held_out)
            rule = _f1(held_out, lambda each, span: rule_tags(frame_rows(each.features, store.spec, span)))
            lines.append(
                f"Sign F1@50 on {title} ({counted(_signs(held_out), 'sign')}): {own:.1f} "
                f"(built-in rule {rule:.1f}, windows of {FALLBACK_FRAMES} frames {fixed:.1f})."
            )
    if (count := _signs(dev)) < _LEAST_DEV_SIGNS:
        lines.append(f"It cannot be judged: dev has {counted(count, 'sign')}, and that takes {_LEAST_DEV_SIGNS}.")
        dev = []
    refusal = _reason_not_to_adopt(tagger, train, dev, workspace.record.tagger)
    path = workspace.shown(_store(workspace, tagger, options.out, is_adopted=not refusal))
    lines += [f"{refusal}. It is used only if --tagger names it."] * bool(refusal) + [f"Tagger:    {path}"]
    command = workspace.command("tokenize-signs" + f" --tagger {shell_words(path)}" * bool(refusal))
    return Outcome((*notes, *lines), len(failed), next_step=f"Next, find the signs with it: {command}")


def _examples(
    pieces: Sequence[Piece], store: FeatureStore, files: SignFiles
) -> tuple[list[TaggedPiece], list[Rejection]]:
    stored, examples, failed = store.entries(pieces, thorough=True), [], []
    for piece in pieces:
        try:
            if not (parts := list(files.annotations(piece))):
                continue
            if piece.piece_id not in stored:
                raise BadFileError("it has no features. Run `sslsdata extract-features`")
            examples.append(tagged_piece(piece, stored[piece.piece_id], parts))
        except BadFileError as error:
            failed.append(Rejection(piece.video, None, str(error)))
    return [example for example in examples if _signs([example])], failed


def _signs(examples: Sequence[TaggedPiece]) -> int:
    return sum(int(first_begins(example.tags).sum()) for example in examples)


def _reason_not_to_adopt(
    tagger: Tagger, train: Sequence[TaggedPiece], dev: Sequence[TaggedPiece], in_use: Path | None
) -> str | None:
    if (score := _tagger_f1(tagger, dev or train)) <= _fixed_windows_f1(dev or train):
        return "It learnt little, and is no better than fixed windows"
    with suppress(UsageError):
        if in_use and (old := load_tagger(in_use)).network.features == tagger.network.features:
            if not dev:
                return "The workspace keeps the tagger in use"
            if (old_score := _tagger_f1(old, dev)) > score:
                return f"Its sign F1@50 is {score:.1f}, against {old_score:.1f} for the tagger in use"
    return None


def _store(workspace: Workspace, tagger: Tagger, out: str | None, *, is_adopted: bool) -> Path:
    """The tagger that is not used, be it the new one or the old, is kept under a name of its own."""
    own, data = workspace.root / _OWN_PATH, tagger.to_bytes()

    def spare(content: bytes) -> Path:
        return own.with_stem(f"{own.stem}-{hashlib.sha256(content).hexdigest()[:12]}")

    files = {spare(old): old} if is_adopted and own.exists() and (old := own.read_bytes()) != data else {}
    paths = [own if is_adopted else spare(data)]
    if out and ((named := Path(out).expanduser().resolve()) not in (own, workspace.record.tagger) or is_adopted):
        paths.append(named)
    for path, content in (files | dict.fromkeys(paths, data)).items():
        with replacing(path) as temporary:
            temporary.write_bytes(content)
    if is_adopted:
        workspace.remember(tagger=own)
    return paths[-1]
