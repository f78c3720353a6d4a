"""The paper's loss (Eq. 5-7), with the model's own and those of the extra heads."""

import torch
from torch import Tensor
from torch.nn import functional

from sslsdata.models.batch import Batch, mask_of, padded
from sslsdata.models.layers import CLASSES, EDGES
from sslsdata.models.loss_terms import SMOOTHNESS, cross_entropy, smoothness, weighted_mean
from sslsdata.models.matching import Words
from sslsdata.models.network import Network, Outputs
from sslsdata.training.targets import Targets

# Neighbouring steps show the same sign, so a sample of them teaches nearly as much as all.
_MATCHED_STEPS = 512


def boundary_loss(stages: list[Tensor], targets: Targets, mask: Tensor) -> Tensor:
    """Eq. 7: the sum over the encoder and the decoder, or over a baseline's stages."""
    per_stage = [
        cross_entropy(stage[..., CLASSES], targets.classes, targets.weights)
        + SMOOTHNESS * smoothness(stage[..., CLASSES], mask)
        for stage in stages
    ]
    return torch.stack(per_stage).sum()


def all_losses(network: Network, outputs: Outputs, batch: Batch, targets: Targets) -> dict[str, Tensor]:
    losses = {"boundary": boundary_loss(outputs.stages, targets, batch.mask), **outputs.losses}
    if network.architecture.edge_head:
        logits = torch.stack(outputs.stages)[..., EDGES]
        errors = functional.binary_cross_entropy_with_logits(logits, targets.edges.expand_as(logits), reduction="none")
        losses["edge"] = weighted_mean(errors.sum((0, -1)), targets.weights)
    if network.match and batch.text and outputs.words and outputs.step_vectors is not None:
        zones = torch.from_numpy(network.match.zones).to(network.device)
        losses["match"] = _match_loss(outputs.step_vectors, outputs.words, batch.text.counts, zones, targets)
        errors = functional.smooth_l1_loss(outputs.words.frames.log(), targets.frames.log(), beta=0.2, reduction="none")
        losses["duration"] = weighted_mean(errors, targets.sentence_weights)
    return losses


def _match_loss(step_vectors: Tensor, words: Words, counts: list[int], zones: Tensor, targets: Targets) -> Tensor:
    """Each step must pick its own sentence from all those of the batch, under each mixture that applies to it."""
    candidates = ((targets.sentences >= 0) & (targets.weights > 0)).nonzero()
    chosen = tuple(candidates[torch.randperm(len(candidates), device=candidates.device)[:_MATCHED_STEPS]].T)
    mask = mask_of(counts, step_vectors.device)
    token_likelihoods = padded((words.vectors @ step_vectors[chosen].T).exp(), mask)
    # Sentences by mixtures by steps.
    likelihoods = padded(words.mixtures, mask).transpose(1, 2) @ token_likelihoods
    count = len(zones) - 1
    after_start, before_end = torch.bucketize(targets.distances[chosen], zones[1:], right=True).T
    mixtures = torch.stack([torch.zeros_like(after_start), 1 + after_start, 1 + count + before_end])
    applies = torch.stack([torch.ones_like(after_start, dtype=torch.bool), after_start < count, before_end < count])
    picked = likelihoods.gather(1, (mixtures * applies).expand(len(counts), -1, -1))
    own = picked.gather(0, targets.sentences[chosen].expand(1, 3, -1))[0]
    return weighted_mean(picked.sum(0).log() - own.log(), applies * targets.weights[chosen])
