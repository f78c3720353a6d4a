import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from sslsdata.models.baselines import (
    UNUSED,
    TokenOutputs,
    blend,
    change_loss,
    condition_mask,
    ddim_step,
    match_tokens,
    signal_share,
    soft_changes,
    token_losses,
)
from sslsdata.models.checkpoints import checkpoint_bytes, load_checkpoint
from sslsdata.models.layers import Batch, Labels
from tests.models.test_networks import CPU, network_of, piece
from tests.models.test_scoring import checkpoint_of, evidence_of

both_models = pytest.mark.parametrize("model", ["fact", "diffact"])


def labels_of(*pieces):
    """From a character for each step: 0, 1, or ? for unknown."""
    classes = [torch.tensor([int(step != "0") for step in text]) for text in pieces]
    weights = [torch.tensor([float(step != "?") for step in text]) for text in pieces]
    return Labels(pad_sequence(classes, batch_first=True), pad_sequence(weights, batch_first=True))


def taught(network, *pieces):
    batch = Batch.of([piece(len(text))[0] for text in pieces], [], CPU)
    return network(replace(batch, labels=labels_of(*pieces)))


def view_of(classes, token_of_step):
    """Tokens that are sure of their classes and of their steps."""
    attention = 30.0 * torch.eye(len(classes))[None, token_of_step]
    return TokenOutputs(30.0 * torch.eye(UNUSED + 1)[None, classes], attention, attention)


@both_models
def test_a_saved_checkpoint_scores_a_long_video_the_same_whatever_the_seed(model, tmp_path):
    checkpoint = checkpoint_of(model, 200)
    (tmp_path / "model.safetensors").write_bytes(checkpoint_bytes(checkpoint))
    loaded, before = load_checkpoint(tmp_path), evidence_of(checkpoint, 450, 3)
    torch.manual_seed(1)
    after = evidence_of(loaded, 450, 3)
    assert len(after.boundary) == 113
    for name in ("start", "end", "pause", "boundary"):
        assert np.array_equal(getattr(before, name), getattr(after, name))


@both_models
def test_awkward_labels_give_every_parameter_a_gradient(model):
    # Training in several processes needs that. The pieces: more segments than tokens, nothing known, and one step.
    network = network_of(model, match_head=False).train()
    outputs = taught(network, "01" * 40, "????", "0")
    (torch.stack(outputs.stages).sum() + sum(outputs.losses.values())).backward()
    assert outputs.losses
    assert all(each.grad is not None and each.grad.isfinite().all() for each in network.parameters())


def test_padding_changes_no_loss_of_fact():
    network, labels = network_of("fact", match_head=False), labels_of("1001100", "0" * 12)
    batch = Batch.of([piece(7)[0], piece(12)[0]], [], CPU)
    padded = Batch(batch.steps[:1], batch.mask[:1], None, Labels(labels.classes[:1], labels.weights[:1]))
    torch.testing.assert_close(network(padded).losses, taught(network, "1001100").losses)


def test_each_known_segment_gets_the_token_that_attends_to_it():
    matched = match_tokens(view_of([1, UNUSED, 0, 0], [3, 3, 0, 2, 2, 1]), labels_of("00100?"))[0]
    assert matched.nonzero().tolist() == [[0, 3], [1, 3], [2, 0], [3, 2], [4, 2]]


def test_right_tokens_cost_only_what_spreading_attention_must():
    labels, mask = labels_of("0011"), torch.ones(1, 4, dtype=torch.bool)
    right = token_losses([view_of([1, UNUSED, 0], [2, 2, 0, 0])], labels, mask)
    assert right["token"] == pytest.approx(0, abs=1e-6)
    # Each token has two steps, and one of the three moves between steps changes the token.
    assert right["attention"] == pytest.approx(math.log(2) + 0.15 * 2 / 3)
    assert token_losses([view_of([1, 0, 0], [2, 2, 0, 0])], labels, mask)["token"] > 1
    assert token_losses([view_of([1, UNUSED, 0], [2, 0, 0, 0])], labels, mask)["attention"] > 5


def test_only_tokens_in_use_are_blended_in():
    def boundary(classes):
        return blend(torch.zeros(1, 2, 2), view_of(classes, [0, 1])).softmax(-1)[0, :, 1].tolist()

    assert boundary([0, 1]) == pytest.approx([0.45, 0.55])
    assert boundary([UNUSED, 1]) == pytest.approx([0.55, 0.55])
    assert boundary([UNUSED, UNUSED]) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(("time", "next_time"), [(1.0, 0.875), (0.5, 0.25)])
def test_a_sampling_step_leaves_the_noise_that_training_adds_at_that_time(time, next_time):
    torch.manual_seed(0)
    times, clean = torch.tensor([time, next_time]), torch.tensor(0.5)
    (share, next_share), (old, new) = signal_share(times), torch.randn(2, 100_000)
    stepped = ddim_step(share.sqrt() * clean + (1 - share).sqrt() * old, clean, *times, new)
    assert stepped.mean().item() == pytest.approx(0.5 * math.sqrt(next_share), abs=0.01)
    assert stepped.var().item() == pytest.approx(1 - next_share.item(), rel=0.02)


def test_the_condition_is_hidden_nowhere_everywhere_at_changes_or_in_one_segment():
    torch.manual_seed(0)
    labels = labels_of(*["00001111"] * 60, "0" * 10)
    mask = labels.weights > 0
    shown = condition_mask(labels, soft_changes(labels, mask), mask)[:-1, :8]
    patterns = {"".join("x" if step else "." for step in row) for row in shown}
    assert patterns == {"xxxxxxxx", "........", "xxx...xx", "....xxxx", "xxxx...."}


def test_the_change_loss_wants_neighbours_to_disagree_only_at_a_change():
    logits, weights = torch.tensor([[[0.9, 0.1], [0.8, 0.2], [0.3, 0.7]]]).log(), torch.ones(1, 3)
    agreeing, disagreeing = 0.9 * 0.8 + 0.1 * 0.2, 0.8 * 0.7 + 0.2 * 0.3
    expected = -0.2 * math.log(agreeing * disagreeing) / 2
    assert change_loss(logits, torch.tensor([[0.0, 0.0, 1.0]]), weights) == pytest.approx(expected)
