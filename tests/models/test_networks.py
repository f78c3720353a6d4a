import math

import numpy as np
import pytest
import torch

from sslsdata.models.architecture import MODELS, Architecture
from sslsdata.models.layers import Batch, DilatedConvolution, DualDilatedConvolution, pool
from sslsdata.models.network import Network
from sslsdata.models.signbd import GatedCrossAttention
from sslsdata.records import FeatureSpec

CPU = torch.device("cpu")


def network_of(model="signbd", **changes):
    torch.manual_seed(0)
    shape = {"feature_dimensions": 5, "text_dimensions": 6, "stride": 4, "width": 8, "layers": 5, "dropout": 0.1}
    switches = {"feed_forward": "dual", "edge_head": True, "match_head": True}
    network = Network(Architecture(model=model, **shape | switches | changes)).eval()
    for name, parameter in network.named_parameters():
        if name.endswith("alpha"):
            parameter.data.fill_(0.5)
    return network


def piece(steps, *token_counts):
    random = np.random.default_rng(steps)
    return random.normal(size=(steps, 5)).astype("f4"), [random.normal(size=(n, 6)).astype("f2") for n in token_counts]


def run(network, *pieces):
    return network(Batch.of(*zip(*pieces, strict=True), CPU))


@pytest.mark.parametrize(
    ("model", "changes"),
    [(model, {}) for model in MODELS] + [("signbd", {"feed_forward": kind}) for kind in ("dilated", "mlp")],
)
def test_a_piece_scores_the_same_alone_and_in_a_padded_batch(model, changes):
    network, short = network_of(model, **changes), piece(7, 3, 2)
    alone, together = run(network, short), run(network, piece(30, 4, 9, 5), short)
    for stage, padded in zip(alone.stages, together.stages, strict=True):
        torch.testing.assert_close(stage[0], padded[1, :7], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(alone.words.mixtures, together.words.mixtures[-5:])


@pytest.mark.parametrize("model", MODELS)
def test_padding_stays_tame_beside_a_piece_that_hardly_varies(model):
    network = network_of(model, layers=10, match_head=False)
    stages = run(network, (piece(30)[0], []), (np.ones((1, 5), "f4"), [])).stages
    assert torch.stack(stages).abs().max() < 100


def test_only_the_decoder_reads_the_text():
    network, (steps, tokens) = network_of(), piece(9, 3, 2)
    encoder, decoder = run(network, (steps, tokens)).stages
    (visual_only,) = run(network, (steps, [])).stages
    assert torch.equal(encoder, visual_only)
    assert not torch.allclose(decoder, run(network, (steps, tokens[::-1])).stages[1])


def test_the_match_head_sees_half_a_second_to_each_side():
    network, (steps, tokens) = network_of(), piece(20, 3)
    changed = steps.copy()
    changed[10] += 1
    difference = run(network, (steps, tokens)).step_vectors - run(network, (changed, tokens)).step_vectors
    assert difference[0].abs().sum(1).nonzero().flatten().tolist() == list(range(7, 14))


@pytest.mark.parametrize("dilation", [1, 4, 6, 64])
def test_the_dilated_convolution_is_torchs(dilation):
    layer, steps = DilatedConvolution(3, dilation), torch.randn(2, 6, 3)
    kernel = layer.taps.weight.reshape(3, 3, 3).transpose(1, 2)
    expected = torch.conv1d(steps.mT, kernel, layer.taps.bias, padding=dilation, dilation=dilation).mT
    torch.testing.assert_close(layer(steps, torch.ones(2, 6, dtype=torch.bool)), expected)


def test_one_dilation_grows_while_the_other_shrinks():
    layers = [DualDilatedConvolution(2, layer, 3) for layer in range(3)]
    assert [(each.growing.dilation, each.shrinking.dilation) for each in layers] == [(1, 4), (2, 2), (4, 1)]


def test_eq_4_mixes_attention_and_input_by_the_gate():
    layer = GatedCrossAttention(1)
    steps, tokens, nowhere = torch.tensor([[[0.0], [math.log(3)]]]), torch.tensor([[[0.0], [1.0]]]), torch.zeros(1)
    arguments = (steps, tokens, torch.ones(1, 2, dtype=torch.bool), nowhere, nowhere)
    assert torch.equal(layer(*arguments), steps)
    for linear in (layer.queries, layer.keys_and_values):
        torch.nn.init.ones_(linear.weight)
        torch.nn.init.zeros_(linear.bias)
    layer.alpha.data.fill_(math.atanh(0.4))
    # The two steps attend to the second token by 1/2 and by 3/4.
    assert layer(*arguments).flatten().tolist() == pytest.approx([0.4 * 0.5, 0.4 * 0.75 + 0.6 * math.log(3)])


@pytest.mark.parametrize(
    ("stride", "offset", "edges", "expected"),
    [
        (1, 0.0, [0, 2, 4, 6], [5, 25, 30]),
        (1, 0.0, [0, 1.5, 3], [10 / 3, 50 / 3]),
        (4, 1.5, [0, 4, 8, 12, 16], [0, 10, 20, 30]),
        (4, 3.5, [0, 4, 8, 12, 16], [0, 5, 15, 25]),
    ],
)
def test_pooling_follows_the_clock_of_the_features(stride, offset, edges, expected):
    features = np.array([[0], [10], [20], [30]], np.float16)
    pooled = pool(features, FeatureSpec("imported", 1, stride, offset), np.array(edges))
    assert pooled[:, 0] == pytest.approx(expected)
