import math
import os
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.errors import BadFileError
from sslsdata.records import Box, Clip, File, Span
from sslsdata.video import read
from sslsdata.video.read import read_frames
from sslsdata.video.timeline import load_timeline
from sslsdata.video.write import write_video
from tests.numbered_videos import draw_number, read_number, write_numbered_folder, write_numbered_video
from tests.video.pictures import read_pictures

OPEN_GOP = {"x264-params": "open-gop=1:b-adapt=0"}
KINDS = {
    "open.mp4": (Fraction(24000, 1001), OPEN_GOP),
    "open.ts": (25, OPEN_GOP),
    "rounded.mkv": (Fraction(60000, 1001), {}),
    "reordered.avi": (30, {}),
    "slow.webm": (10, {"cpu-used": "8"}),
    "mpeg2.mpg": (25, {"codec": "mpeg2video", "bf": "2"}),
    "mpeg4.avi": (25, {"codec": "mpeg4", "bf": "2"}),
    "hevc.mov": (50, {"codec": "libx265", "preset": "ultrafast", "x265-params": "log-level=none"}),
}


def clip_of(path, span=None, box=None):
    return Clip(path.name, span or Span(0, load_timeline(path).frames), File(path, ""), box=box)


def numbers(clips, **options):
    return [read_number(frame) for frame in read_frames(clips, size=(16, 8), pixel_format="gray", **options)]


@pytest.fixture(scope="module", params=KINDS)
def video(request, tmp_path_factory):
    rate, options = KINDS[request.param]
    path = tmp_path_factory.mktemp("kinds") / request.param
    return write_numbered_video(path, math.ceil(6 * rate), rate=rate, key_every=20, **options), rate


@given(
    start=st.integers(0, 149),
    length=st.integers(1, 150),
    every=st.sampled_from([1, 2, 3, 70]),
    threads=st.integers(1, 2),
)
def test_any_span_gives_the_pictures_on_screen(video, start, length, every, threads):
    path, rate = video
    span = Span(start, min(start + length, 150))
    expected = [tick * rate // 25 for tick in range(span.start, span.end, every)]
    assert numbers([clip_of(path, span)], every=every, threads=threads) == expected


def test_own_pictures_come_once_each(video):
    path, rate = video
    assert len(load_timeline(path).pts) == math.ceil(6 * rate)
    assert [read_number(picture) for picture in read_pictures(path)] == list(range(len(load_timeline(path).pts)))


@pytest.mark.parametrize("every", [1, 2, 5, 40])
def test_the_step_carries_across_joins(tmp_path, every):
    clips = [
        clip_of(write_numbered_video(tmp_path / "a.mp4", 8)),
        clip_of(write_numbered_folder(tmp_path / "b", 1, first=8, size=(33, 47))),
        clip_of(write_numbered_video(tmp_path / "c.mp4", 20, first=5, size=(96, 48)), Span(4, 14)),
    ]
    assert numbers(clips, every=every) == list(range(0, 19, every))
    frames = read_frames(clips, size=lambda width, height: (width // 2, height // 2), pixel_format="rgb24")
    assert {frame.shape for frame in frames} == {(24, 32, 3)}


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_a_still_stays_on_screen(tmp_path, suffix):
    path = write_numbered_video(tmp_path / f"a{suffix}", 100, skip=range(11, 90))
    assert numbers([clip_of(path, Span(50, 92))]) == [10] * 40 + [90, 91]


@pytest.mark.parametrize("scale", [1, 3])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_box_is_on_the_upright_picture_at_any_size(tmp_path, turns, mirrored, scale):
    upright = np.full((64 * scale, 96 * scale, 3), 128, np.uint8)
    upright[8 * scale : 40 * scale, 48 * scale : 72 * scale] = draw_number(1234, (24 * scale, 32 * scale))
    stored = np.ascontiguousarray(np.rot90(upright[:, ::-1] if mirrored else upright, -turns))
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=25, width=stored.shape[1], height=stored.shape[0])
        stream.set_display_rotation(90 * turns, hflip=mirrored)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(stored)), *stream.encode(None)])
    clip = clip_of(tmp_path / "a.mp4", box=Box(0.5, 0.125, 0.25, 0.5))
    (frame,) = read_frames([clip], size=lambda width, height: (width, height), pixel_format="rgb24")
    assert frame.shape == (32 * scale, 24 * scale, 3)
    assert read_number(frame) == 1234


def test_small_gray_is_close_to_an_area_average(tmp_path):
    y, x = np.mgrid[:360, :640]
    picture = (128 + 60 * np.sin(x / 9) + 60 * np.cos(y / 11)).astype(np.uint8)
    write_video(tmp_path / "a.mp4", [picture])
    (frame,) = read_frames([clip_of(tmp_path / "a.mp4")], size=(32, 18), pixel_format="gray")
    assert np.abs(frame - picture.reshape(18, 20, 32, 20).mean(axis=(1, 3))).mean() < 3


def test_a_broadcast_may_start_and_stop_at_any_packet(tmp_path):
    path = write_numbered_video(tmp_path / "a.ts", 100, key_every=25, **OPEN_GOP)
    path.write_bytes(path.read_bytes()[188 * 20 : -188 * 5])
    found = numbers([clip_of(path)])
    assert found[:70] == list(range(25, 95))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".ts"])
@pytest.mark.parametrize("first", [40, 50], ids=["between key frames", "at a key frame"])
def test_damage_in_the_middle_is_reported(tmp_path, suffix, first):
    path = write_numbered_video(tmp_path / f"a{suffix}", 150, key_every=25, size=(160, 120))
    with av.open(path) as container:
        positions = [packet.pos for packet in container.demux()]
    with path.open("r+b") as file:
        file.seek(positions[first] - 8)
        file.write(bytes(positions[first + 20] - positions[first]))
    with pytest.raises(BadFileError, match=r"damaged near [12]\.\d s"):
        numbers([clip_of(path)])


@pytest.mark.parametrize("kept_bytes", [0, 70])
def test_a_damaged_picture_of_a_folder_is_named(tmp_path, kept_bytes):
    os.truncate(write_numbered_folder(tmp_path, 5) / "images0003.png", kept_bytes)
    with pytest.raises(BadFileError, match=r"images0003\.png"):
        numbers([clip_of(tmp_path)])


def test_a_seek_that_overshoots_is_tried_again_from_an_earlier_key_frame(tmp_path, monkeypatch):
    timeline = load_timeline(write_numbered_video(tmp_path / "a.mp4", 600))
    keys, decode, starts = timeline.keys.tolist(), read._decode_packets, []

    def overshooting(*arguments):
        *settings, start = arguments
        starts.append(start)
        return decode(*settings, start and keys[min(keys.index(start) + 1, len(keys) - 1)])

    monkeypatch.setattr(read, "_decode_packets", overshooting)
    (frame,) = read.decode_frames(timeline, np.array([keys[-2] + 1]))
    assert (read_number(frame.frame.to_ndarray(format="gray")), starts) == (keys[-2] + 1, [keys[-2], keys[-3]])
