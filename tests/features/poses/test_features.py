import numpy as np
import pytest

from sslsdata.features.backbone import View
from sslsdata.features.landmarks import LEFT_HAND, POINTS, body_points
from sslsdata.features.pose import BODY_NAMES, KEPT_LEFT_HAND, KEPT_RIGHT_HAND, pose_features, pose_spec, seen_in, split
from tests.features.poses.figures import figure


def test_points_are_in_widths_of_the_shoulders_from_between_them():
    rows = pose_features(figure(100), 2)
    points, is_found = split(rows)
    assert rows.shape == (100, pose_spec(2).dimensions) and rows.dtype == np.float32 and is_found.all()
    for name, place in {"LEFT_SHOULDER": (0.5, 0), "RIGHT_ELBOW": (-0.65, 0.8)}.items():
        assert np.abs(points[:, BODY_NAMES.index(name)] - place).max() < 0.02


def test_a_new_shot_leaves_no_mark():
    steady, zoomed = figure(400), figure(400)
    zoomed[200:, :, :2] = 0.4 * zoomed[200:, :, :2] + (400, 20)
    np.testing.assert_allclose(pose_features(zoomed, 2), pose_features(steady, 2), atol=0.02)


def test_a_hand_is_bridged_over_a_blur_and_is_zeros_when_gone():
    landmarks = figure(100)
    whole, _ = split(pose_features(landmarks, 2))
    landmarks[10:11, LEFT_HAND] = landmarks[40:70, LEFT_HAND] = 0
    points, is_found = split(pose_features(landmarks, 2))
    assert np.flatnonzero(~is_found[:, 1]).tolist() == [10, *range(40, 70)]
    assert np.flatnonzero(~points[:, KEPT_LEFT_HAND].any(axis=(1, 2))).tolist() == list(range(40, 70))
    np.testing.assert_allclose(points[10], whole[10], atol=0.05)


@pytest.mark.parametrize("frames", [1, 2, 200])
def test_nobody_gives_zeros_and_a_collapsed_body_stays_bounded(frames):
    assert not pose_features(np.zeros((frames, POINTS, 4), np.float32), 4).any()
    side_on = figure(frames)
    side_on[:, body_points("LEFT_SHOULDER", "RIGHT_SHOULDER"), :2] = 100
    assert np.abs(pose_features(side_on, 4)).max() <= 4


def test_a_mirrored_view_is_the_signer_with_the_other_hand():
    landmarks = figure(50)
    landmarks[:, LEFT_HAND] = 0
    rows = pose_features(landmarks, 2)
    mirrored = seen_in(View(flipped=True), rows)
    points, is_found = split(mirrored)
    assert is_found[0].tolist() == [True, True, False, True]
    assert points[0, BODY_NAMES.index("LEFT_SHOULDER")] == pytest.approx((0.5, 0), abs=0.02)
    np.testing.assert_array_equal(points[:, KEPT_LEFT_HAND], split(rows)[0][:, KEPT_RIGHT_HAND] * (-1, 1))
    np.testing.assert_array_equal(seen_in(View(flipped=True), mirrored), rows)
