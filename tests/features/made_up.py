"""Weights and corpora for the tests of feature extraction."""

import io
import json
import tarfile

import numpy as np

from sslsdata.alignment.labels import LabelScheme
from sslsdata.records import Clip, File, Piece, Sentence, Span
from sslsdata.store.features import current_features
from sslsdata.store.keys import digest_of
from sslsdata.store.pieces import write_pieces
from sslsdata.store.workspace import Workspace
from tests.numbered_videos import write_numbered_video


def random_i3d_tensors(seed=0):
    """Scaled so that the activations neither die nor blow up."""
    import torch

    from sslsdata.features.i3d import tensor_shapes

    dice = torch.Generator().manual_seed(seed)

    def draw(name, shape):
        if name.endswith("conv3d.weight"):
            return torch.randn(shape, generator=dice) * (2 / np.prod(shape[1:])) ** 0.5
        noise = torch.rand(shape, generator=dice) - 0.5
        return 1 + noise / 2 if name.endswith(("bn.weight", "running_var")) else noise / 4

    return {name: draw(name, shape) for name, shape in tensor_shapes().items()}


def numbered_clip(path, frames, **options):
    write_numbered_video(path, frames, **options)
    return Clip(path.stem, Span(0, frames), File(path, digest_of(path)))


def numbered_pieces(folder, lengths, split="train"):
    clips = [numbered_clip(folder / f"video{n}.mp4", frames, first=100 * n) for n, frames in enumerate(lengths)]
    return [Piece(clip.name, clip.name, split, (clip,), (Sentence("Hello.", 0),)) for clip in clips]


def workspace_of(pieces, path):
    with Workspace.at(path).locked(create=True) as workspace:
        write_pieces(workspace, pieces, LabelScheme())
    return workspace


def stored_features(workspace):
    """The current features by (piece, view), read from the tars alone. No sample may be there twice."""
    samples = {}
    for path in current_features(workspace).folder.glob("*.tar"):
        with tarfile.open(path) as tar:
            members = [tar.extractfile(member).read() for member in tar]
        for array, about in zip(members[::2], map(json.loads, members[1::2]), strict=True):
            assert (about["piece_id"], about["view"]) not in samples
            samples[about["piece_id"], about["view"]] = np.load(io.BytesIO(array))
    return samples


def assert_close(actual, expected, share=1e-5):
    """Equal to within a share of the largest value."""
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= share * np.abs(expected).max()
