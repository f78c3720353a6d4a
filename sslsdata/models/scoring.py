"""From a checkpoint and a video's features to evidence. A long video is scored in overlapping windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from sslsdata.alignment.aligner import align
from sslsdata.alignment.content import Match
from sslsdata.alignment.evidence import Evidence
from sslsdata.alignment.timing import fit_timing
from sslsdata.models.checkpoints import Checkpoint, EvidenceWeights
from sslsdata.models.layers import EDGES, Batch, Text, pool
from sslsdata.records import Span

# Evidence that is summed over steps counts once per this many frames, about one sign, so weights suit any stride.
_FRAMES_PER_OBSERVATION = 10
_RAREST = 0.01
_SENTENCES_PER_BLOCK = 256


@dataclass(frozen=True)
class _Window:
    """The network sees the steps of `context`, and its outputs are used for those of `kept`."""

    context: Span
    kept: Span
    tokens: Sequence[np.ndarray] = ()


def score(
    checkpoint: Checkpoint,
    features: np.ndarray,
    frames: int,
    texts: Sequence[str],
    sentence_tokens: Sequence[np.ndarray],
    *,
    cues: Sequence[Span | None] = (),
    device: str = "cpu",
) -> Evidence:
    """Evidence for any decoder. Without `sentence_tokens` it comes from the visual-only head."""
    return weigh(
        observe(checkpoint, features, frames, texts, sentence_tokens, cues=cues, device=device), checkpoint.weights
    )


@torch.inference_mode()
def observe(
    checkpoint: Checkpoint,
    features: np.ndarray,
    frames: int,
    texts: Sequence[str],
    sentence_tokens: Sequence[np.ndarray],
    *,
    cues: Sequence[Span | None] = (),
    device: str = "cpu",
) -> Evidence:
    """The network's log likelihood ratios at face value, before `weigh`."""
    network = checkpoint.network
    if network.training or network.device != torch.device(device):
        with torch.inference_mode(False):
            network.to(device).eval()
    stride = network.architecture.stride
    steps = -(-frames // stride)
    attends = network.architecture.attends_to_text and len(sentence_tokens) > 0
    is_short = frames <= checkpoint.window_frames
    if is_short:
        windows = [_Window(Span(0, steps), Span(0, steps), sentence_tokens if attends else ())]
    else:
        windows = list(_overlapping_windows(steps, checkpoint.window_frames // stride))
    logits, vectors = _run(checkpoint, features, windows)
    words = _words(checkpoint, vectors, sentence_tokens) if vectors is not None and sentence_tokens else {}
    evidence = replace(_evidence(checkpoint, logits, frames), **words)
    if is_short or not attends:
        return evidence
    weighed = weigh(evidence, checkpoint.weights)
    rough = align(weighed, texts, checkpoint.prior, fit_timing(weighed, cues)).placements
    placed = [
        (Span(placement.span.start // stride, -(-placement.span.end // stride)), tokens)
        for placement, tokens in zip(rough, sentence_tokens, strict=True)
        if placement
    ]
    logits, _ = _run(checkpoint, features, [_with_text(window, placed) for window in windows])
    return replace(_evidence(checkpoint, logits, frames), **words)


def weigh(evidence: Evidence, weights: EvidenceWeights) -> Evidence:
    """A match head with no weight is left out altogether, and its durations with it."""
    per_step = evidence.stride / _FRAMES_PER_OBSERVATION
    match = match_of(evidence) if weights.match or weights.order else None
    match = match and replace(match, weight=weights.match * per_step, order_weight=weights.order * per_step)
    return replace(
        evidence,
        start=weights.edge * evidence.start,
        end=weights.edge * evidence.end,
        pause=weights.pause * per_step * evidence.pause,
        content=((1.0, match),) if match else (),
        expected_frames=evidence.expected_frames if match else None,
    )


def match_of(evidence: Evidence) -> Match | None:
    return next((content for _, content in evidence.content if isinstance(content, Match)), None)


def _overlapping_windows(steps: int, size: int) -> Iterator[_Window]:
    margin = size // 5
    hop = max(size - 2 * margin, 1)
    for first in range(0, steps, hop):
        start = max(min(first - margin, steps - size), 0)
        yield _Window(Span(start, min(start + max(size, 1), steps)), Span(first, min(first + hop, steps)))


def _with_text(window: _Window, placed: Sequence[tuple[Span, np.ndarray]]) -> _Window:
    """The window with the sentences that lie in it, and cut to their edges as the training pieces were."""
    context, kept = window.context, window.kept
    chosen = [
        (span, tokens)
        for span, tokens in placed
        if 2 * context.start <= span.start + span.end < 2 * context.end
        or (span.start < kept.end and kept.start < span.end)
    ]
    if not chosen:
        return window
    context = Span(min(chosen[0][0].start, kept.start), max(chosen[-1][0].end, kept.end))
    return _Window(context, kept, [tokens for _, tokens in chosen])


def _run(
    checkpoint: Checkpoint, features: np.ndarray, windows: Sequence[_Window]
) -> tuple[np.ndarray, torch.Tensor | None]:
    network, logits, vectors = checkpoint.network, [], []
    for window in windows:
        edge_frames = np.arange(window.context.start, window.context.end + 1) * network.architecture.stride
        outputs = network(Batch.of([pool(features, checkpoint.features, edge_frames)], [window.tokens], network.device))
        kept = window.kept.shifted(-window.context.start)
        logits.append(outputs.stages[-1][0, kept.start : kept.end])
        if outputs.step_vectors is not None:
            vectors.append(outputs.step_vectors[0, kept.start : kept.end])
    return torch.cat(logits).cpu().double().numpy(), torch.cat(vectors) if vectors else None


def _words(checkpoint: Checkpoint, step_vectors: torch.Tensor, sentence_tokens: Sequence[np.ndarray]) -> dict[str, Any]:
    """Return the fields of `Evidence` that come from the match head."""
    network = checkpoint.network
    assert network.match
    blocks = [
        network.words(Text.of([sentence_tokens[first : first + _SENTENCES_PER_BLOCK]], network.device))
        for first in range(0, len(sentence_tokens), _SENTENCES_PER_BLOCK)
    ]
    match = Match(
        stride=network.architecture.stride,
        step_vectors=step_vectors.cpu().numpy(),
        tokens=torch.cat([words.vectors for words in blocks]).cpu().numpy(),
        mixtures=torch.cat([words.mixtures for words in blocks]).cpu().numpy(),
        token_offsets=np.cumsum([0, *map(len, sentence_tokens)]),
        zones=network.match.zones,
        baselines=network.match.baselines(step_vectors).cpu().numpy(),
    )
    return {"content": ((1.0, match),), "expected_frames": torch.cat([words.frames for words in blocks]).cpu().numpy()}


def _evidence(checkpoint: Checkpoint, logits: np.ndarray, frames: int) -> Evidence:
    network = checkpoint.network
    rates = network.rates.cpu().numpy().clip(_RAREST, 1 - _RAREST)
    usual_log_odds = np.log(rates / (1 - rates))
    boundary_log_odds = logits[:, 1] - logits[:, 0]
    if network.architecture.edge_head:
        start, end, pause = (logits[:, EDGES] - usual_log_odds[1:]).T
    else:
        start = end = boundary_log_odds - usual_log_odds[0]
        # A pause is boundary, but so is much of the signing: the label can only speak against one.
        pause = np.minimum(start, 0.0)
    return Evidence(
        frames=frames,
        stride=network.architecture.stride,
        start=np.append(start, 0.0),
        end=np.insert(end, 0, 0.0),
        pause=pause,
        boundary=np.exp(-np.logaddexp(0, -boundary_log_odds)),
    )
