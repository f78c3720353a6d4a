import struct
import tracemalloc

import numpy as np
import pytest

from sslsdata.errors import BadFileError
from sslsdata.features.imported import FeatureClock, measure_features
from sslsdata.features.landmarks import BODY, BODY_NAMES, FACE, FACE_NUMBERS, RIGHT_HAND, face_points
from sslsdata.features.pose import pose_features
from sslsdata.features.pose_files import read_pose
from tests.features.poses.figures import figure, load, save_holistic, save_parts

pytest.importorskip("pose_format")


def landmarks_in(path):
    file = read_pose(path)
    return file.landmarks(np.arange(file.frames))


def test_written_files_suit_the_tools_of_pose_format_and_come_back_whole(tmp_path):
    from pose_format.utils.generic import detect_known_pose_format, reduce_holistic

    landmarks = figure(20)
    landmarks[5:9, RIGHT_HAND] = 0
    pose = load(path := save_holistic(tmp_path / "a.pose", landmarks))
    assert detect_known_pose_format(pose) == "holistic"
    assert reduce_holistic(pose).normalize().body.data.shape == (20, 1, 178, 3)
    np.testing.assert_array_equal(landmarks_in(path), landmarks)


def test_the_whole_mesh_and_world_landmarks_of_holistic_are_told_apart(tmp_path):
    from pose_format.pose_header import PoseHeaderComponent

    ours = figure(10)
    body, _, left, right = load(save_holistic(tmp_path / "a.pose", ours)).header.components
    face = PoseHeaderComponent("FACE_LANDMARKS", list(map(str, range(478))), [], [], "XYZC")
    world = PoseHeaderComponent("POSE_WORLD_LANDMARKS", body.points, [], [], "XYZC")
    mesh = np.ones((10, 478, 4), np.float32)
    mesh[:, FACE_NUMBERS] = ours[:, FACE]
    points = np.hstack([ours[:, BODY] / 9, ours[:, BODY], mesh, ours[:, FACE.stop :]])
    path = save_parts(tmp_path / "b.pose", [world, body, face, left, right], points)
    np.testing.assert_array_equal(landmarks_in(path), ours)


@pytest.mark.filterwarnings("ignore:invalid escape")
def test_openpose_gives_the_same_features_as_holistic(tmp_path):
    from pose_format.utils.openpose import BODY_POINTS, OpenPose_Components

    ours, body, face = figure(30), np.zeros((30, 25, 4)), np.zeros((30, 70, 4))
    body[:, 0] = ours[:, 0]
    for side in ("LEFT", "RIGHT"):
        for name in ("Shoulder", "Elbow", "Wrist", "Eye", "Ear"):
            body[:, BODY_POINTS.index(side[0] + name)] = ours[:, BODY_NAMES.index(f"{side}_{name.upper()}")]
    theirs = [8, 17, 19, 21, 22, 24, 26, 36, 37, 39, 41, 42, 44, 45, 46, 48, 51, 54, 57, 62, 66]
    mesh = [152, 70, 105, 107, 336, 334, 300, 33, 160, 133, 144, 362, 387, 263, 373, 61, 0, 291, 17, 13, 14]
    face[:, theirs] = ours[:, face_points(mesh)]
    points = np.hstack([body, face, ours[:, FACE.stop :]])[..., [0, 1, 3]]
    path = save_parts(tmp_path / "a.pose", OpenPose_Components, points)
    np.testing.assert_array_equal(pose_features(landmarks_in(path), 1), pose_features(ours, 1))


@pytest.mark.parametrize("other", ["still", "absent", "walking", "in any order", "taking over", "large", "far away"])
def test_the_one_who_signs_is_followed(tmp_path, other):
    signer = figure(750)
    people = np.stack([np.repeat(signer[:1], 750, axis=0), signer], axis=1)
    if other == "taking over":
        people[375:] = people[375:, ::-1].copy()
    if other == "large":
        people[:, 0, :, :2] = 4 * (0.6 * people[:, 0, :, :2] + 0.4 * signer[..., :2])
    if other == "far away":
        people[:, 0, :, :2] = people[:, 0, :, :2] / 20 + np.random.default_rng(0).normal(0, 0.3, signer[..., :2].shape)
    people[:, 0, :, :2] += 900
    people[:, 0, :, 0] += 9 * np.arange(750)[:, None] * (other == "walking")
    people[:, 0] *= other != "absent"
    expected = np.concatenate([people[:250, 1], people[500:, int(other != "taking over")]])
    if other == "in any order":
        people[::3] = people[::3, ::-1].copy()
    pose = load(path := save_holistic(tmp_path / "a.pose", signer))
    pose.body = type(pose.body)(25, people[..., :3], people[..., 3])
    with path.open("wb") as file:
        pose.write(file)
    np.testing.assert_array_equal(np.delete(landmarks_in(path), slice(250, 500), axis=0), expected)


def test_version_0_1_is_read_and_a_file_that_was_cut_short_is_refused(tmp_path):
    landmarks = figure(12)
    path = save_holistic(tmp_path / "a.pose", landmarks)
    data, offset = path.read_bytes(), read_pose(path).offset
    path.write_bytes(struct.pack("<f", 0.1) + data[4 : offset - 10] + struct.pack("<HHH", 30, 12, 1) + data[offset:])
    assert read_pose(path).rate == load(path).body.fps == 30
    np.testing.assert_array_equal(landmarks_in(path), landmarks)
    path.write_bytes(data[:-5000])
    with pytest.raises(BadFileError, match=r"a\.pose .* ends after 10 of its 12 frames"):
        read_pose(path)


def test_checking_a_longer_file_takes_no_more_memory(tmp_path):
    peaks = []
    for frames in (2_100, 8_400):
        path = save_holistic(tmp_path / f"{frames}.pose", np.tile(figure(100), (frames // 100, 1, 1)))
        tracemalloc.start()
        assert measure_features(path, FeatureClock())[0] == frames
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
