import errno
import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from sslsdata.cli import main
from sslsdata.errors import UsageError
from sslsdata.features import extract
from sslsdata.features.backbone import Backbone, ExtractOptions, backbone_for
from sslsdata.features.extract import extract_features
from sslsdata.records import FeatureSpec, Sentence
from sslsdata.runner.workers import Workers
from sslsdata.store import shards
from sslsdata.store.features import current_features
from sslsdata.store.rejected import read_rejected
from tests.features.made_up import (
    assert_close,
    numbered_pieces,
    random_i3d_tensors,
    stored_features,
    workspace_of,
)
from tests.runner import sealed_ray
from tests.runner.bodies import wait_until

MOTION, INLINE = ExtractOptions(backbone="motion"), Workers(processes=1)
needs_sealed_ray = pytest.mark.skipif(not sealed_ray.can_seal(), reason="needs Ray and a private network namespace")


@pytest.fixture(scope="module")
def i3d_run(tmp_path_factory):
    """Two videos shorter than a window, the command that extracts their I3D features, and what it gives inline."""
    import torch

    folder = tmp_path_factory.mktemp("i3d")
    torch.save(random_i3d_tensors(), folder / "i3d.pt")
    pieces = numbered_pieces(folder, [1, 8])
    workspace = workspace_of(pieces, folder / "work")
    arguments = ["extract-features", "--weights", str(folder / "i3d.pt"), "--preprocessing", "kinetics", "--gpus", "0"]
    run(*arguments, "--workers", "1", "-w", workspace.root, env={"XDG_CACHE_HOME": str(folder)})
    return pieces, arguments, workspace


def run(*arguments, status=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result.output


def computed(workspace, options=MOTION):
    return extract_features(workspace, options, INLINE).computed["features"]


def clean_run(pieces, path):
    workspace = workspace_of(pieces, path)
    computed(workspace)
    return stored_features(workspace)


def test_worker_processes_give_the_features_of_an_inline_run(i3d_run, tmp_path):
    pieces, arguments, inline = i3d_run
    workspace = workspace_of(pieces, tmp_path / "work")
    run(*arguments, "--workers", 2, "-w", workspace.root)
    expected, actual = stored_features(inline), stored_features(workspace)
    assert {key: rows.shape for key, rows in actual.items()} == {("video0", 0): (1, 1024), ("video1", 0): (2, 1024)}
    for key in expected:
        assert_close(actual[key], expected[key], 1e-6)


@needs_sealed_ray
def test_a_local_ray_cluster_does_too(tmp_path):
    pieces = numbered_pieces(tmp_path, [1, 8])
    workspace = workspace_of(pieces, tmp_path / "work")
    arguments = ["extract-features", "--backbone", "motion", "--gpus", "0", "--ray", "local", "-w", workspace.root]
    sealed_ray.run_sealed(tmp_path / "home", sealed_ray.command_on_loopback, *arguments)
    np.testing.assert_equal(stored_features(workspace), clean_run(pieces, tmp_path / "clean"))


@needs_sealed_ray
def test_losing_a_ray_node_loses_and_doubles_nothing(tmp_path):
    pieces = numbered_pieces(tmp_path, [20] * 5)
    workspace = workspace_of(pieces, tmp_path / "work")
    sealed_ray.run_sealed(tmp_path / "home", sealed_ray.extract_losing_a_node, workspace.root, tmp_path / "marker")
    np.testing.assert_equal(stored_features(workspace), clean_run(pieces, tmp_path / "clean"))


def test_a_run_that_is_killed_again_and_again_ends_as_a_clean_one(tmp_path):
    pieces = numbered_pieces(tmp_path, [30] * 24)
    workspace = workspace_of(pieces, tmp_path / "work")
    arguments = ["extract-features", "--backbone", "motion", "-w", workspace.root]
    dice = random.Random(0)

    def files():
        return set(workspace.root.glob("features/*/*"))

    statuses = []
    for workers in "121":
        before = files()
        command = [sys.executable, "-c", "from sslsdata.cli import main; main()", *arguments, "--workers", workers]
        with subprocess.Popen(command) as process:
            wait_until(lambda: files() - before or process.poll() is not None)  # noqa: B023
            time.sleep(dice.uniform(0, 0.03))
            process.kill()
        statuses.append(process.returncode)
    assert -signal.SIGKILL in statuses
    run(*arguments, "--workers", 1)
    np.testing.assert_equal(stored_features(workspace), clean_run(pieces, tmp_path / "clean"))
    assert sorted(path.suffix for path in files()) == [".parquet"] * 24 + [".tar"] * 24


def test_a_full_disk_stops_the_run_and_leaves_only_whole_shards(tmp_path, monkeypatch):
    workspace = workspace_of(numbered_pieces(tmp_path, [10] * 3), tmp_path / "work")
    add_member, room = shards.add_member, iter(range(3))

    def add_while_there_is_room(*arguments):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return add_member(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(shards, "add_member", add_while_there_is_room)
        output = run("extract-features", "--backbone", "motion", "--workers", 1, "-w", workspace.root, status=1)
    assert "The disk is full" in output
    assert sorted(path.suffix for path in workspace.root.glob("features/*/*")) == [".parquet", ".tar"]
    assert computed(workspace) == 2


def test_a_broken_video_is_a_rejected_row_and_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(extract, "TASKS_PER_RUN", 0.5)
    pieces = numbered_pieces(tmp_path, [10] * 3)
    workspace = workspace_of(pieces, tmp_path / "work")
    sound = (tmp_path / "video1.mp4").read_bytes()
    (tmp_path / "video1.mp4").write_bytes(sound[:200])
    assert "video1: " in run("extract-features", "--backbone", "motion", "-w", workspace.root, status=1)
    assert [(row.video, row.text) for row in read_rejected(workspace)["extract-features"]] == [("video1", None)]
    assert sorted(stored_features(workspace)) == [("video0", 0), ("video2", 0)]
    (tmp_path / "video1.mp4").write_bytes(sound)
    assert computed(workspace) == 1
    assert not read_rejected(workspace)
    np.testing.assert_equal(stored_features(workspace), clean_run(pieces, tmp_path / "clean"))


def test_a_video_that_crashes_its_task_spares_the_rest_of_the_shard(tmp_path, monkeypatch):
    monkeypatch.setattr(extract, "TASKS_PER_RUN", 0.5)
    workspace = workspace_of(numbered_pieces(tmp_path, [10] * 3), tmp_path / "work")
    features = Backbone.features
    monkeypatch.setattr(
        Backbone, "features", lambda self, clips, **_: 1 / 0 if clips[0].name == "video1" else features(self, clips)
    )
    assert extract_features(workspace, MOTION, INLINE).failures == 1
    assert sorted(stored_features(workspace)) == [("video0", 0), ("video2", 0)]


def test_only_new_pictures_or_new_options_are_computed(tmp_path):
    pieces = numbered_pieces(tmp_path / "videos", [10, 11])
    assert computed(workspace_of(pieces, tmp_path / "work")) == 2
    pieces = [replace(piece, sentences=(Sentence("Corrected.", 0),)) for piece in pieces]
    assert computed(workspace_of(pieces, tmp_path / "work")) == 0
    shutil.rmtree(tmp_path / "videos")
    workspace = workspace_of(numbered_pieces(tmp_path / "moved", [10, 20, 12]), tmp_path / "work")
    assert computed(workspace) == 2
    assert [len(rows) for _, rows in sorted(stored_features(workspace).items())] == [3, 5, 3]
    assert computed(workspace, replace(MOTION, stride=2)) == 3
    assert computed(workspace) == 0
    assert current_features(workspace).spec.stride == 4


def test_views_are_made_for_the_training_split_and_always_the_same(tmp_path):
    train, test = numbered_pieces(tmp_path, [10, 10])
    runs = []
    for name, counts in [("at once", [2]), ("one by one", [1, 2])]:
        workspace = workspace_of([train, replace(test, split="test")], tmp_path / name)
        assert sum(computed(workspace, replace(MOTION, views=views)) for views in counts) == 4
        runs.append(stored_features(workspace))
    assert sorted(runs[0]) == [("video0", 0), ("video0", 1), ("video0", 2), ("video1", 0)]
    assert len({runs[0]["video0", view].tobytes() for view in range(3)}) == 3
    np.testing.assert_equal(*runs)


def test_the_two_modes_are_kept_apart_and_each_can_be_asked_for_by_its_spec(i3d_run, tmp_path):
    pieces, arguments, _ = i3d_run
    workspace = workspace_of(pieces[:1], tmp_path / "work")
    stores = []
    for mode in ("dense", "windows"):
        assert "1 piece computed" in run(*arguments, "--mode", mode, "-w", workspace.root)
        stores.append(current_features(workspace))
    assert stores[0].folder != stores[1].folder
    for store in stores:
        assert computed(workspace, store.spec) == 0
        assert current_features(workspace) == store


def test_imported_features_cannot_be_computed():
    with pytest.raises(UsageError, match="build-benchmark --features"):
        backbone_for(FeatureSpec("imported", 1024, 1, 0))


def test_wrong_calls_say_what_to_do(tmp_path):
    assert "is not a workspace" in run("extract-features", "-w", tmp_path / "work", status=2)
    (piece,) = numbered_pieces(tmp_path, [1])
    workspace = workspace_of([replace(piece, clips=(replace(piece.clips[0], video=None),))], tmp_path / "work")
    assert "has no video" in run("extract-features", "-w", workspace.root, status=2)
    assert "--gpus 99 was asked for" in run("extract-features", "--gpus", 99, "-w", workspace.root, status=2)


def test_a_workspace_of_centre_crops_keeps_them_until_asked(i3d_run, tmp_path):
    pieces, arguments, inline = i3d_run
    workspace = workspace_of(pieces[:1], tmp_path / "work")
    arguments = [*arguments, "--workers", 1, "-w", workspace.root]
    run(*arguments)
    centred = replace(current_features(inline).spec, preprocessing="kinetics")
    assert computed(workspace, centred) == 1
    assert "0 pieces computed, 1 reused" in run(*arguments)
    assert current_features(workspace).spec == centred
    run(*arguments, "--tall", "whole")
    assert current_features(workspace).spec.preprocessing == "kinetics+whole"
