import sys
from fractions import Fraction

import numpy as np
import pytest

from sslsdata.errors import BadFileError, UsageError
from sslsdata.features.imported import (
    FeatureClock,
    check_length,
    find_features,
    imported_spec,
    measure_features,
    read_imported,
)
from sslsdata.features.pose_files import PoseFile
from sslsdata.records import Clip, File, Span
from sslsdata.store.features import current_features
from sslsdata.store.workspace import Workspace
from tests.numbered_videos import write_numbered_video
from tests.running import sslsdata, write_lines


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)
    return path


def clip_of(path, span, video=None):
    return Clip(path.stem, span, video and File(video, ""), File(path, ""))


def read_whole(path, clock=None):
    clock = clock or FeatureClock()
    frames, dimensions = measure_features(path, clock)
    return read_imported([clip_of(path, Span(0, frames))], clock, imported_spec(clock, dimensions))


def save_pose(path, points, confidence, rate):
    pose_format = pytest.importorskip("pose_format")
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeaderComponent, PoseHeaderDimensions

    parts = [PoseHeaderComponent("BODY", ["a", "b", "c"], [(0, 1)], [(0, 0, 0)], "XYC")]
    header = pose_format.PoseHeader(0.2, PoseHeaderDimensions(640, 480), parts)
    with path.open("wb") as file:
        pose_format.Pose(header, NumPyPoseBody(rate, points[:, None], confidence[:, None])).write(file)
    return path


def test_names_keep_their_folders_and_dots(tmp_path):
    for name in ("train/a.npy", "srf.2020-03-13.npy", "._a.npy"):
        save(tmp_path / name, np.ones((2, 2)))
    (tmp_path / "train/loop").symlink_to(tmp_path)
    assert sorted(find_features(tmp_path)) == ["srf.2020-03-13", "train/a"]
    (tmp_path / "train/a.pose").touch()
    with pytest.raises(UsageError, match="one kind"):
        find_features(tmp_path)


def test_wrong_folders_and_clocks_are_refused(tmp_path):
    with pytest.raises(UsageError, match=r"NAME\.npy"):
        find_features(tmp_path)
    with pytest.raises(UsageError, match="not a folder"):
        find_features(tmp_path / "absent")


def test_rows_at_25_a_second_come_through_unchanged_across_clips(tmp_path):
    first, second = np.arange(14).reshape(7, 2), np.arange(100, 120).reshape(10, 2)
    clips = [
        clip_of(save(tmp_path / "a.npy", first.astype(np.float16)), Span(0, 7)),
        clip_of(save(tmp_path / "b.npy", second.reshape(10, 2, 1, 1)), Span(3, 9)),
    ]
    rows = read_imported(clips, FeatureClock(), imported_spec(FeatureClock(), 2))
    assert rows.dtype == np.float32
    assert rows.tolist() == [*first.tolist(), *second[3:9].tolist()]


@pytest.mark.parametrize("rate", [24, 25, 30000 / 1001, 50])
@pytest.mark.parametrize(("stride", "window"), [(1, 1), (4, 4), (8, 16), (1, 16)])
def test_rows_are_taken_by_time_and_do_not_drift(tmp_path, rate, stride, window):
    seconds = (np.arange(int(600 * rate / stride)) * stride + window / 2) / rate
    clock = FeatureClock(rate, stride, window)
    spec = imported_spec(clock, 1)
    rows = read_imported([clip_of(save(tmp_path / "a.npy", seconds[:, None]), Span(14_000, 14_503))], clock, spec)
    wanted = (14_000 + spec.offset + 0.5 + spec.stride * np.arange(spec.rows(503))) / 25
    assert rows.shape == (len(wanted), 1)
    assert np.abs(rows[:-1, 0] - wanted[:-1]).max() <= stride / rate / 2 + 0.011


def test_what_an_unstated_window_loses_is_shared_between_the_ends_of_the_video(tmp_path):
    video = write_numbered_video(tmp_path / "a.mp4", 60)
    middles = np.arange(60 - 15)[:, None] + 7.5
    clip = clip_of(save(tmp_path / "a.npy", middles), Span(0, 60), video)
    rows = read_imported([clip], FeatureClock(), imported_spec(FeatureClock(), 1))
    assert np.abs(rows[:, 0] - np.arange(60).clip(7, 52)).max() == 0.5


@pytest.mark.parametrize(("stride", "rows"), [(1, 1000), (1, 985), (1, 1001), (8, 124), (16, 63), (32, 31)])
def test_usual_lengths_pass(stride, rows):
    clock = FeatureClock(stride=stride)
    assert check_length("a", clock.frames(rows), 1000, clock) is None


@pytest.mark.parametrize("rows", [980, 1005, 500, 1200])
def test_features_of_another_length_are_refused_by_name(rows):
    with pytest.raises(BadFileError, match=r"features of lesson .* 40\.00 s.*--feature-rate 25"):
        check_length("lesson", rows, 1000, FeatureClock())


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.where(np.arange(5000)[:, None] == 4500, np.nan, 1), "NaN or infinity, first in row 4500"),
        (np.full((3, 2), 1e300), "NaN or infinity"),
        (np.ones(5), r"shape \(5,\)"),
        (np.ones((5, 4, 3)), r"shape \(5, 4, 3\)"),
        (np.array([["a"]]), "numbers"),
        (np.ones((0, 4)), "empty"),
        (np.array([{"a": 1}]), "pickles"),
    ],
)
def test_bad_arrays_are_refused_by_name(tmp_path, array, cause):
    with pytest.raises(BadFileError, match=rf"bad\.npy.*{cause}"):
        measure_features(save(tmp_path / "bad.npy", array), FeatureClock())


@pytest.mark.parametrize("size", [0, 5, 40, 200])
@pytest.mark.parametrize("suffix", [".npy", ".pose"])
def test_files_that_were_cut_short_are_refused_by_name(tmp_path, suffix, size):
    path = tmp_path / f"short{suffix}"
    save(path, np.ones((50, 4))) if suffix == ".npy" else save_pose(path, np.ones((50, 3, 2)), np.ones((50, 3)), 25)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(BadFileError, match=path.name):
        measure_features(path, FeatureClock())


def test_other_dimensions_are_refused_by_name(tmp_path):
    clip = clip_of(save(tmp_path / "odd.npy", np.ones((4, 3))), Span(0, 4))
    with pytest.raises(BadFileError, match=r"odd\.npy has 3 dimensions"):
        read_imported([clip], FeatureClock(), imported_spec(FeatureClock(), 8))


def test_poses_have_their_own_rate_and_do_not_depend_on_place_or_size(tmp_path):
    points, confidence = np.random.default_rng(0).uniform(100, 200, (100, 3, 2)), np.ones((100, 3))
    points[20:40, 1], confidence[20:40, 1] = np.nan, 0
    rows = read_whole(save_pose(tmp_path / "a.pose", points, confidence, 50))
    moved = read_whole(save_pose(tmp_path / "b.pose", points * 3 + [250, -40], confidence, 50))
    assert rows.shape == (50, 6)
    assert np.flatnonzero(~rows[:, 2:4].any(axis=1)).tolist() == list(range(10, 20))
    assert rows[rows != 0].std() == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(moved, rows, atol=1e-4)


def test_a_pose_file_is_measured_once_for_all_its_pieces_and_again_when_it_changes(tmp_path, monkeypatch):
    read, reads, spec = PoseFile.read, [], imported_spec(FeatureClock(), 6)
    monkeypatch.setattr(PoseFile, "read", lambda file, numbers: reads.append(len(numbers)) or read(file, numbers))
    for frames in (40, 50):
        path = save_pose(tmp_path / "a.pose", np.random.default_rng(0).random((frames, 3, 2)), np.ones((frames, 3)), 25)
        for start in range(0, 40, 10):
            read_imported([clip_of(path, Span(start, start + 10))], FeatureClock(), spec)
    assert [frames for frames in reads if frames != 10] == [40, 50]


@pytest.mark.parametrize(("rate", "poses", "status"), [(29, 600, 0), (25, 600, 0), (29, 610, 1)])
def test_a_pose_for_each_picture_fits_whatever_rate_the_header_gives(tmp_path, rate, poses, status):
    write_numbered_video(tmp_path / "in/talk.mp4", 600, rate=Fraction(30000, 1001), size=(32, 24))
    write_lines(tmp_path / "in", "talk", ["Hello."])
    counting = np.arange(poses, dtype=float)[:, None, None].repeat(3, 1).repeat(2, 2)
    save_pose(tmp_path / "in/talk.pose", counting, np.ones((poses, 3)), rate)
    options = "--features", tmp_path / "in", "-w", tmp_path / "work"
    output = sslsdata("build-benchmark", "folder", tmp_path / "in", *options, status=status)
    if status:
        assert "The file states 29 frames a second" in output
    else:
        (entry,) = current_features(Workspace.at(tmp_path / "work")).index().values()
        pictures = entry.read()[:, 0] * counting.std() + counting.mean()
        np.testing.assert_allclose(pictures, np.arange(501) * 30 / 1.001 / 25, atol=1)


@pytest.mark.parametrize(("value", "confidence", "cause"), [(np.nan, 1, "NaN"), (0, 0, "no point was found")])
def test_poses_without_sound_points_are_refused(tmp_path, value, confidence, cause):
    path = save_pose(tmp_path / "a.pose", np.full((5, 3, 2), float(value)), np.full((5, 3), float(confidence)), 25)
    with pytest.raises(BadFileError, match=cause):
        measure_features(path, FeatureClock())


def test_poses_without_the_extra_say_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pose_format", None)
    (tmp_path / "a.pose").touch()
    with pytest.raises(UsageError, match=r'pip install "\.\[pose\]"'):
        measure_features(tmp_path / "a.pose", FeatureClock())


def test_real_i3d_arrays_come_through_unchanged(shared):
    path = shared / "data/phoenix2014t/i3d-samples/01April_2010_Thursday_heute-6697.npy"
    np.testing.assert_array_equal(read_whole(path), np.load(path))
