import json

import numpy as np
import pytest

from sslsdata.features.imported import FeatureClock, imported_spec
from sslsdata.features.landmarks import FACE, POINTS
from sslsdata.features.pose import pose_features, pose_spec
from sslsdata.runner.workers import Workers
from sslsdata.scorers.cuts import _prepare_features
from sslsdata.store.features import FeatureStore, current_features
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace
from tests.features.poses.figures import SIZE, figure, load, save_holistic
from tests.running import cut, sslsdata, write_lines

PLAIN = imported_spec(FeatureClock(), 2 * POINTS)


@pytest.fixture
def build(tmp_path):
    save_holistic(tmp_path / "in/talk.pose", figure(200), rate=50)
    write_lines(tmp_path / "in", "talk", ["One.", "Two."])

    def run(*options):
        sslsdata("build-benchmark", "folder", tmp_path / "in", "--features", tmp_path / "in", "-w", work, *options)
        return Workspace.at(work)

    work = tmp_path / "work"
    return run


def stored(store):
    return [entry.read() for entry in sorted(store.index().values(), key=lambda entry: entry.metadata["view"])]


def test_imported_poses_give_the_features_that_video_would(build):
    workspace = build()
    assert workspace.record.features == pose_spec(2)
    np.testing.assert_array_equal(*stored(current_features(workspace)), pose_features(figure(200)[1::4], 2))

    sslsdata("extract-features", "-w", workspace.root, "--backbone", "pose", "--stride", 1, "--views", 1)
    plain, view = stored(current_features(workspace))
    np.testing.assert_array_equal(plain, pose_features(figure(200)[1::2], 1))
    assert view.shape == plain.shape and not np.allclose(view, plain, atol=0.01)


def test_a_workspace_with_plain_poses_keeps_them(build):
    build().remember(imported=PLAIN, features=PLAIN)
    assert build().record.features == PLAIN


def test_a_model_of_plain_poses_gets_them_in_a_new_workspace(build):
    workspace = build()
    _prepare_features(workspace, PLAIN, read_pieces(workspace), Workers(1))
    (rows,) = stored(FeatureStore(workspace, PLAIN))
    points = figure(200)[..., :2].astype(float)
    points -= points.mean(axis=(0, 1))
    np.testing.assert_allclose(rows, (points / points.std())[1::2].reshape(100, -1), atol=1e-5)


@pytest.mark.parametrize("face", [True, False])
def test_each_pair_is_exported_with_its_own_frames(build, tmp_path, face):
    work = build().root
    cut(None, work, "--decoder", "proportional")
    sslsdata("export", "pose", tmp_path / "out", "-w", work, "--face" if face else "--no-face")
    (table,) = (tmp_path / "out").glob("*/metadata.jsonl")
    rows, whole = list(map(json.loads, table.read_text().splitlines())), figure(200)[1::2]
    assert [row["text"] for row in rows] == ["One.", "Two."]
    whole[:, FACE] *= face
    for row in rows:
        pose, own = load(table.parent / row["file_name"]), whole[round(25 * row["start"]) : round(25 * row["end"])]
        assert (pose.header.dimensions.width, pose.header.dimensions.height) == SIZE
        np.testing.assert_array_equal(pose.body.data.data[:, 0], own[..., :3])
        np.testing.assert_array_equal(pose.body.confidence[:, 0], own[..., 3])
