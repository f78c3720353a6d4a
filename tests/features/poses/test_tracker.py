import json
import sys

import numpy as np
import pytest

from sslsdata.errors import UsageError
from sslsdata.features import pose_finder as networks
from sslsdata.features import tracking
from sslsdata.features.landmarks import BODY_NAMES, FACE, LEFT_HAND, RIGHT_HAND, body_points
from sslsdata.features.pose import KEPT, kept_features
from sslsdata.features.pose_finder import track
from sslsdata.features.quick_poses import track_quickly
from sslsdata.features.weights import cache_folder
from sslsdata.records import Clip, File, Span
from sslsdata.store.features import current_features
from sslsdata.store.workspace import Workspace
from sslsdata.video import read
from sslsdata.video.cut import cut_clips
from sslsdata.video.read import read_frames
from tests.features.poses.figures import load
from tests.runner import sealed_ray
from tests.running import cut, rows, sslsdata, write_lines


@pytest.fixture
def signer(shared, needs_networks):
    path = shared / "data/phoenix2014t/videos/01April_2010_Thursday_heute-6696.mp4"
    return [Clip("signer", Span(0, 24), File(path, ""))]


def pictures_of(clips):
    return list(read_frames(clips, size=(210, 260), pixel_format="rgb24", every=2))


@pytest.mark.parametrize("track", [track, track_quickly])
def test_hands_lie_at_their_wrists_and_the_face_around_the_nose(signer, track):
    points = np.array(list(track(pictures_of(signer))))
    left, right = np.median(points[:, body_points("LEFT_SHOULDER", "RIGHT_SHOULDER"), :2], axis=0)
    assert 80 < left[0] - right[0] < 140
    for part, name in ((LEFT_HAND, "LEFT_WRIST"), (RIGHT_HAND, "RIGHT_WRIST"), (FACE, "NOSE")):
        found = points[points[:, part.start, 3] > 0]
        assert len(found) >= (10 if track is not track_quickly else 6)
        assert np.median(np.hypot(*(found[:, part.start, :2] - found[:, BODY_NAMES.index(name), :2]).T)) < 20


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("track", [track, track_quickly])
def test_of_two_people_the_one_who_moves_is_followed(signer, side, track):
    pictures = pictures_of(signer)
    pairs = [np.hstack([pictures[0], picture] if side else [picture, pictures[0]]) for picture in pictures[:8]]
    assert [points[0, 0] // 210 for points in track(pairs)][4:] == [side] * 4


def test_a_signer_is_lost_on_a_blank_picture_and_found_again(signer):
    first, second, *_ = pictures_of(signer)
    assert [points.any() for points in track([first, 0 * first, second])] == [True, False, True]


def test_a_video_is_read_once_for_features_of_any_stride_and_for_export(signer, tmp_path, monkeypatch):
    videos, work = tmp_path / "in", tmp_path / "work"
    videos.mkdir()
    cut_clips(signer, [(Span(0, 24), videos / "talk.mp4")])
    write_lines(videos, "talk", ["Rain."])
    cut(videos, work, "--decoder", "proportional", "--no-clips")
    sslsdata("extract-features", "-w", work, "--backbone", "pose", "--workers", 1)
    monkeypatch.setattr(networks.Network, "__call__", None)
    sslsdata("extract-features", "-w", work, "--backbone", "pose", "--workers", 1, "--stride", 2)
    (entry,) = current_features(Workspace.at(work)).index().values()
    assert entry.read().shape == (12, 152) and entry.read()[:, -4].all()

    sslsdata("export", "pose", tmp_path / "out", "-w", work, "--workers", 1)
    (table,) = (tmp_path / "out").glob("*/metadata.jsonl")
    row = json.loads(table.read_text())
    pose = load(table.parent / row["file_name"])
    assert (row["text"], pose.body.fps, pose.body.data.shape) == ("Rain.", 25, (24, 1, 203, 3))
    assert (pose.header.dimensions.width, pose.header.dimensions.height) == (210, 260)
    nose = pose.body.data[:, 0, 0]
    np.testing.assert_allclose(nose[1], (nose[0] + nose[2]) / 2, rtol=1e-5)
    assert 70 < nose[0, 0] < 140 and nose[:, 2].all()
    assert pose.body.confidence.min() >= 0 and pose.body.confidence.max() <= 1


def test_without_litert_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(UsageError, match=r"pip install .*pose"):
        networks.require_networks()


def test_a_cut_decodes_each_part_once_and_resumes_between_parts(signer, tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.mp4").write_bytes(signer[0].video.path.read_bytes())
    write_lines(tmp_path / "in", "a", ["und nun", "das wetter"])
    monkeypatch.setattr(tracking, "_PART_FRAMES", 20)
    decoded, decode = [], read.decode_frames

    def counting(timeline, numbers, **options):
        if len(decoded) == 1 and not (tmp_path / "stopped").exists():
            (tmp_path / "stopped").touch()
            raise UsageError("stopped")
        decoded.append(numbers)
        return decode(timeline, numbers, **options)

    monkeypatch.setattr(read, "decode_frames", counting)
    cut(tmp_path / "in", work := tmp_path / "work", "--poses", "--no-clips", status=2)
    cut(tmp_path / "in", work, "--poses", "--no-clips")
    assert len(decoded) > 1 and np.concatenate(decoded).tolist() == list(range(0, decoded[-1][-1] + 1, 2))
    assert len(rows(work)) == 2 and not list(work.glob("cache/poses/*"))


def test_no_seam_shows_between_parts():
    random = np.random.default_rng(0)
    points = random.uniform(1, 300, (500, len(KEPT), 3)).astype(np.float32)
    points[..., 2] *= random.random(points.shape[:2]) > 0.1
    by_part = np.concatenate(list(tracking._features_by_part(iter(np.split(points.copy(), [200, 400])))))
    np.testing.assert_allclose(by_part, kept_features(points, 2), atol=1e-5)


@pytest.mark.skipif(not sealed_ray.can_seal(), reason="needs Ray and a private network namespace")
def test_the_spotter_gives_the_same_pairs_on_ray(signer, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_folder().parents[1]))
    (videos := tmp_path / "in").mkdir()
    (videos / "a.mp4").write_bytes(signer[0].video.path.read_bytes())
    write_lines(videos, "a", ["Now the weather.", "Tomorrow is Friday."])
    options = "--spotter", "asl", "--no-clips"
    command = "segment-corpus", videos, *options, "--gpus", "0", "--ray", "local", "-w", tmp_path / "ray"
    sealed_ray.run_sealed(tmp_path / "home", sealed_ray.command_on_loopback, *command)
    cut(videos, tmp_path / "here", *options)
    assert len(rows(tmp_path / "ray")) == 2 and rows(tmp_path / "ray") == rows(tmp_path / "here")
