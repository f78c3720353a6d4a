"""Inception-I3D as it is usually run: each layer padded, convolved and normalised on its own, in torch's own layout.

It is the baseline of the benchmarks, and the tests' second opinion, so it shares no code with the tuned network.
"""

import torch
from torch.nn import functional


def pad_same(steps, kernel, stride):
    amounts = []
    for length, size, step in zip(steps.shape[2:], kernel, stride, strict=True):
        total = max(size - (length % step or step), 0)
        amounts = [total // 2, total - total // 2, *amounts]
    return functional.pad(steps, amounts)


def pool(steps, kernel, stride):
    return functional.max_pool3d(pad_same(steps, kernel, stride), kernel, stride)


@torch.inference_mode()
def plain_i3d(tensors, frames):
    """The spatial mean of Mixed_5c, (batch, steps, 1024), for (batch, time, height, width, 3) frames."""

    def unit(name, steps, stride=(1, 1, 1)):
        weight = tensors[f"{name}.conv3d.weight"]
        steps = functional.conv3d(pad_same(steps, weight.shape[2:], stride), weight, stride=stride)
        norm = (tensors[f"{name}.bn.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return functional.relu(functional.batch_norm(steps, *norm, eps=0.001))

    def mixed(stage, letters, steps):
        for name in (f"Mixed_{stage}{letter}" for letter in letters):
            branches = [
                unit(f"{name}.b0", steps),
                unit(f"{name}.b1b", unit(f"{name}.b1a", steps)),
                unit(f"{name}.b2b", unit(f"{name}.b2a", steps)),
                unit(f"{name}.b3b", pool(steps, (3, 3, 3), (1, 1, 1))),
            ]
            steps = torch.cat(branches, 1)
        return steps

    steps = unit("Conv3d_1a_7x7", frames.movedim(4, 1).contiguous(), stride=(2, 2, 2))
    steps = unit("Conv3d_2c_3x3", unit("Conv3d_2b_1x1", pool(steps, (1, 3, 3), (1, 2, 2))))
    steps = mixed(3, "bc", pool(steps, (1, 3, 3), (1, 2, 2)))
    steps = mixed(4, "bcdef", pool(steps, (3, 3, 3), (2, 2, 2)))
    steps = mixed(5, "bc", pool(steps, (2, 2, 2), (2, 2, 2)))
    return steps.mean((3, 4)).transpose(1, 2)
