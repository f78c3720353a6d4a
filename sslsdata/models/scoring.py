"""From a checkpoint and a video's features to evidence. A long video is scored in overlapping windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from sslsdata.alignment.aligner import align
from sslsdata.alignment.content import Match
from sslsdata.alignment.evidence import Evidence
from sslsdata.alignment.timing import fit_timing
from sslsdata.models.checkpoints import Checkpoint, EvidenceWeights
from sslsdata.models.layers import EDGES, Batch, pool
from sslsdata.models.network import Network
from sslsdata.records import FRAMES_PER_SECOND, Piece, Span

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


@torch.inference_mode()
def observe(checkpoint: Checkpoint, piece: Piece, features: np.ndarray, tokens: Sequence[np.ndarray]) -> Evidence:
    """Return the network's log likelihood ratios at face value, before `weigh`.

    `features` is (rows, dimensions), and `tokens` has (tokens, dimensions) for each of the piece's sentences. Without
    `tokens`, the evidence comes from the visual-only head.
    """
    architecture, frames = checkpoint.network.architecture, piece.frames
    stride, attended = architecture.stride, tokens if architecture.attends_to_text else ()
    steps = Span(0, -(-frames // stride))
    if is_short := frames <= checkpoint.window_frames:
        windows = [_Window(steps, steps, attended)]
    else:
        windows = list(_overlapping_windows(steps.end, checkpoint.window_frames // stride))
    logits, vectors = _run(checkpoint, features, windows)
    words = _words(checkpoint.network, vectors, tokens) if vectors is not None and tokens else {}
    evidence = _evidence(checkpoint.network, logits, frames, **words)
    if is_short or not attended:
        return evidence
    weighed = weigh(evidence, checkpoint.weights)
    rough = align(weighed, piece.texts, checkpoint.prior, fit_timing(weighed, piece.cues)).placements
    placed = [
        (Span(placement.span.start // stride, -(-placement.span.end // stride)), own)
        for placement, own in zip(rough, tokens, strict=True)
        if placement
    ]
    logits, _ = _run(checkpoint, features, [_with_text(window, placed) for window in windows])
    return _evidence(checkpoint.network, logits, frames, **words)


def weigh(evidence: Evidence, weights: EvidenceWeights) -> Evidence:
    """Return evidence for any decoder. A match head with no weight is left out, and its durations with it."""
    per_step = evidence.stride / _FRAMES_PER_OBSERVATION
    content = tuple(
        (1.0, replace(match, weight=weights.match * per_step, order_weight=weights.order * per_step))
        for _, match in evidence.content
        if isinstance(match, Match) and (weights.match or weights.order)
    )
    return replace(
        evidence,
        start=weights.edge * evidence.start,
        end=weights.edge * evidence.end,
        pause=weights.pause * per_step * evidence.pause,
        content=content,
        expected_frames=evidence.expected_frames if content else None,
    )


@torch.inference_mode()
def token_similarities(
    checkpoint: Checkpoint, features: np.ndarray, edges: np.ndarray, tokens: np.ndarray
) -> np.ndarray:
    """Return (tokens, segments): the match head's dot product of each token with the mean between two `edges`."""
    network, stride = checkpoint.network, checkpoint.network.architecture.stride
    steps = Span(max(edges[0] - FRAMES_PER_SECOND, 0) // stride, (edges[-1] + FRAMES_PER_SECOND) // stride + 1)
    vectors = _run(checkpoint, features, [_Window(steps, steps)])[1]
    assert vectors is not None
    frames = vectors[np.arange(edges[0], edges[-1]) // stride - steps.start].split(np.diff(edges).tolist())
    means = torch.stack([each.mean(0) for each in frames])
    return (network.words([tokens]).vectors @ means.T).cpu().numpy()


def _overlapping_windows(steps: int, size: int) -> Iterator[_Window]:
    margin = size // 5
    hop = max(size - 2 * margin, 1)
    for first in range(0, steps, hop):
        start = max(min(first - margin, steps - size), 0)
        yield _Window(Span(start, min(start + max(size, 1), steps)), Span(first, min(first + hop, steps)))


def _with_text(window: _Window, placed: Sequence[tuple[Span, np.ndarray]]) -> _Window:
    """Return the window with the sentences that lie in it, and cut to their edges as the training pieces were."""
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


def _words(network: Network, step_vectors: torch.Tensor, sentence_tokens: Sequence[np.ndarray]) -> dict[str, Any]:
    """Return the fields of `Evidence` that come from the match head."""
    assert network.match
    firsts = range(0, len(sentence_tokens), _SENTENCES_PER_BLOCK)
    blocks = [network.words(sentence_tokens[first : first + _SENTENCES_PER_BLOCK]) for first in firsts]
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


def _evidence(network: Network, logits: np.ndarray, frames: int, **words: Any) -> Evidence:
    usual_log_odds = network.rates.logit(_RAREST).cpu().numpy()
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
        boundary=expit(boundary_log_odds),
        **words,
    )
