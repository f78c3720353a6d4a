"""The network takes pictures of any multiple of 32 pixels, so most of these tests use the smallest."""

import json
import runpy
from functools import cache

import numpy as np
import pytest
import torch

from sslsdata.features.i3d import I3D, dense_features, describe, tensor_shapes, window_features
from tests.features.made_up import assert_close
from tools import i3d_reference

# `summarise` of what piergiaj/pytorch-i3d gives for the weights and the clip of tools/i3d_reference.py.
PUBLISHED_SUMMARY = np.array([1.907679, 9.94576, 0.758013, 3.482204, -6.266036, 8.127559, -6.211163, 2.503349])


@pytest.fixture(scope="module")
def network(tensors):
    return cache(lambda stride: I3D(tensors, stride=stride, device="cpu", dtype=torch.float32))


@pytest.fixture(scope="module")
def plain(tensors, pytestconfig):
    plain_i3d = runpy.run_path(pytestconfig.rootpath / "benchmarks/i3d_plain.py")["plain_i3d"]
    return lambda frames: plain_i3d(tensors, frames[None])[0].numpy()


def video(frames, pixels=32):
    return torch.rand(frames, pixels, pixels, 3, generator=torch.Generator().manual_seed(frames)) * 2 - 1


def dense(network, frames, *, stride, block=1000):
    return dense_features(network, frames.split(block), frames=len(frames), stride=stride)


def summarise(features):
    """Eight sums with random signs, so that a wrong value or a wrong order in any channel shows."""
    return np.random.RandomState(0).choice([-1, 1], (8, 1024)) @ features / 32


@pytest.fixture(scope="module")
def reference_features():
    network = I3D(i3d_reference.state_dict(), stride=8, device="cpu", dtype=torch.float32)
    return window_features(network, [i3d_reference.clip()[0].movedim(0, 3)], frames=16, stride=16, at_once=1)[0]


def test_the_tuned_network_matches_the_published_one(reference_features):
    assert_close(summarise(reference_features), PUBLISHED_SUMMARY, 1e-4)


def test_the_reference_agrees_with_the_published_network_in_full(shared, reference_features):
    assert i3d_reference.shapes() == json.loads((shared / "data/i3d/keys.json").read_text())
    assert_close(reference_features, np.load(shared / "data/i3d/expected.npy"), 1e-4)


def test_every_published_tensor_but_the_classifier_is_read():
    published = i3d_reference.shapes()
    used = {name: tuple(shape) for name, shape in published.items() if "logits" not in name and "tracked" not in name}
    assert tensor_shapes() == used


def test_dense_is_the_plain_network_run_on_the_whole_video(network, plain):
    frames = video(32, pixels=64)
    steps = plain(frames)
    assert_close(dense(network(8), frames, stride=8, block=16), (steps + steps[[0, 0, 1, 2]]) / 2)


@pytest.mark.parametrize(("stride", "block"), [(4, 1), (4, 16), (4, 25), (1, 30), (8, 7)])
def test_the_block_size_changes_nothing(network, stride, block):
    frames = video(61)
    assert_close(
        dense(network(stride), frames, stride=stride, block=block), dense(network(stride), frames, stride=stride)
    )


@pytest.mark.parametrize("length", [1, 8, 21])
def test_every_stride_samples_the_same_features(network, length):
    frames = video(length)
    finest = dense(network(1), frames, stride=1)
    assert finest.shape == (length, 1024)
    for stride, native in [(2, 2), (3, 1), (4, 4), (8, 8), (12, 4), (16, 8)]:
        assert_close(dense(network(native), frames, stride=stride), finest[::stride])


def test_dense_rows_are_centred_where_the_spec_says(tensors):
    """With weights that are the same backwards in time, one flash raises the rows evenly about its own frame."""
    mirrored = {name: (each + each.flip(2)) / 2**0.5 if each.ndim == 5 else each for name, each in tensors.items()}
    frames = torch.zeros(161, 32, 32, 3)
    frames[80] = 5 * video(1)[0]
    rows = dense(I3D(mirrored, stride=1, device="cpu", dtype=torch.float32), frames, stride=1)
    centre = 80 - int(describe(weights="", preprocessing="", mode="dense", stride=1).offset)
    assert_close(rows[centre - 20 : centre], rows[centre + 20 : centre : -1])
    assert np.abs(rows[centre - 20 : centre] - rows[centre + 21 : centre + 1 : -1]).max() > 1e-3 * rows.max()


@pytest.mark.parametrize(("length", "stride"), [(3, 1), (8, 4), (23, 5), (33, 16), (45, 20)])
def test_each_window_is_centred_where_the_spec_says_and_repeats_the_ends(network, plain, length, stride):
    frames = video(length)
    spec = describe(weights="", preprocessing="", mode="windows", stride=stride)
    centres = spec.offset + stride * np.arange(spec.rows(length))
    expected = [plain(frames[np.arange(c - 7.5, c + 8).clip(0, length - 1).astype(int)]).mean(0) for c in centres]
    rows = window_features(network(8), frames.split(7), frames=length, stride=stride, at_once=2)
    assert_close(rows, np.array(expected))
    assert abs(spec.offset - (stride - 1) / 2) <= 0.5
