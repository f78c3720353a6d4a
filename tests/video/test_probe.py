import os
import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from sslsdata.errors import BadFileError, Cause
from sslsdata.video.timeline import load_timeline
from tests.numbered_videos import draw_number, read_number, write_numbered_folder, write_numbered_video
from tests.video.pictures import read_pictures


def add_silence(container, seconds):
    stream = container.add_stream("aac", rate=8000, layout="mono")
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), np.float32), format="fltp", layout="mono")
    frame.sample_rate, frame.pts = 8000, 0
    return [*stream.encode(frame), *stream.encode(None)]


def remux(source, path, *, audio_seconds=0, title=None, options=None):
    with av.open(source) as reader, av.open(path, "w", options=options) as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        if title:
            writer.metadata["title"] = title
        audio = add_silence(writer, audio_seconds) if audio_seconds else []
        for packet in reader.demux(video=0):
            if packet.size:
                packet.stream = stream
                writer.mux(packet)
        writer.mux(audio)
    return path


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".flv", ".avi"])
@pytest.mark.parametrize(("rate", "count"), [(25, 50), (24, 48), (Fraction(30000, 1001), 60), (60, 120), (1, 2)])
def test_length_is_in_ticks_at_any_rate(tmp_path, suffix, rate, count):
    timeline = load_timeline(write_numbered_video(tmp_path / f"a{suffix}", count, rate=rate))
    assert (timeline.frames, timeline.geometry.displayed_size()) == (50, (64, 48))


def test_every_picture_lies_within_the_length(tmp_path):
    assert load_timeline(write_numbered_video(tmp_path / "one.mp4", 1, rate=60)).frames == 1
    assert load_timeline(write_numbered_video(tmp_path / "more.mp4", 13, rate=60)).frames == 6


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".flv"])
def test_longer_audio_is_no_truncation(tmp_path, suffix):
    source = write_numbered_video(tmp_path / "source.mp4", 25)
    assert load_timeline(remux(source, tmp_path / f"a{suffix}", audio_seconds=4)).frames == 25


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("a.mp4", ""),
        ("a.mp4", "faststart"),
        ("a.mp4", "frag_keyframe+empty_moov+dash+global_sidx"),
        ("a.mkv", ""),
        ("a.flv", ""),
        ("a.avi", ""),
    ],
)
def test_a_truncated_file_is_refused(tmp_path, name, flags):
    path = write_numbered_video(tmp_path / name, 600)
    if flags:
        path = remux(path, tmp_path / "b.mp4", options={"movflags": flags})
    assert load_timeline(path).frames == 600
    os.truncate(path, path.stat().st_size * 7 // 10)
    with pytest.raises(BadFileError, match="truncated"):
        load_timeline(path)


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.m2ts", "libx264"), ("a.vob", "mpeg2video")])
@pytest.mark.parametrize("lost_bytes", [1, 100, 5001])
def test_a_stream_that_ends_within_a_packet_is_truncated(tmp_path, name, codec, lost_bytes):
    path = write_numbered_video(tmp_path / name, 300, codec=codec)
    assert load_timeline(path).frames == 300
    os.truncate(path, path.stat().st_size - lost_bytes)
    with pytest.raises(BadFileError, match=r"truncated.*middle of a packet"):
        load_timeline(path)


def test_a_transport_stream_may_start_within_a_packet(tmp_path):
    path = write_numbered_video(tmp_path / "a.ts", 100, key_every=25)
    path.write_bytes(path.read_bytes()[1000:])
    assert load_timeline(path).frames == 75


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"<html>Not found</html>", "not a video")])
def test_what_is_no_video_is_refused(tmp_path, content, cause):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(BadFileError, match=cause):
        load_timeline(tmp_path / "a.mp4")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(BadFileError, match="No such file"):
        load_timeline(tmp_path / "a.mp4")


def test_audio_alone_is_refused(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        container.mux(add_silence(container, 1))
    with pytest.raises(BadFileError, match="only audio"):
        load_timeline(tmp_path / "a.mp4")


def test_a_video_over_the_limit_is_refused(tmp_path):
    with pytest.raises(BadFileError, match=r"13\.0 hours, over the limit of 12"):
        load_timeline(write_numbered_video(tmp_path / "a.mkv", 13, rate=Fraction(1, 3600)))


def test_joined_broadcasts_are_refused_with_a_remedy(tmp_path):
    path = write_numbered_video(tmp_path / "a.ts", 100)
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(BadFileError, match=r"jump back.*ffmpeg") as refusal:
        load_timeline(path)
    assert refusal.value.code == Cause.BAD_VIDEO


def test_a_title_in_a_windows_encoding_is_no_obstacle(tmp_path):
    path = remux(write_numbered_video(tmp_path / "source.mp4", 5), tmp_path / "a.mov", title="Geb#rde")
    path.write_bytes(path.read_bytes().replace(b"Geb#rde", "Gebärde".encode("cp1252")))
    assert load_timeline(path).frames == 5


@pytest.mark.parametrize("name", ["-y.mp4", "concat:a.mp4", "pipe:0", "100%d.mp4", "手話 №1.v2.mp4", "a?b#c.MP4"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    write_numbered_video(tmp_path / "source.mp4", 7).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert load_timeline((tmp_path / name).relative_to(tmp_path)).frames == 7


@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8"])
@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(tmp_path, name, playlist):
    write_numbered_video(tmp_path / "other.ts", 25)
    (tmp_path / name).write_text(playlist)
    with pytest.raises(BadFileError, match="not a video"):
        load_timeline(tmp_path / name)


@pytest.mark.parametrize("pattern", ["{}.png", "2010_fn{:06d}-0.PNG"])
def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path, pattern):
    folder = write_numbered_folder(tmp_path / "100%", 12)
    for number, path in enumerate(sorted(folder.iterdir())):
        path.rename(folder / pattern.format(number))
    for stray in ["._1.png", "Thumbs.db"]:
        (folder / stray).write_text("no picture")
    timeline = load_timeline(folder)
    assert (timeline.frames, timeline.geometry.displayed_size()) == (12, (64, 48))
    assert [read_number(picture) for picture in read_pictures(folder)] == list(range(12))


@pytest.mark.parametrize(("gone", "cause"), [(3, "between images0002.png and images0004.png"), (1, "before")])
def test_a_missing_picture_is_refused(tmp_path, gone, cause):
    (write_numbered_folder(tmp_path, 5) / f"images{gone:04d}.png").unlink()
    with pytest.raises(BadFileError, match=cause):
        load_timeline(tmp_path)


def test_a_folder_without_one_sequence_is_refused(tmp_path):
    with pytest.raises(BadFileError, match="no numbered"):
        load_timeline(tmp_path)
    shutil.copy(write_numbered_folder(tmp_path, 5) / "images0002.png", tmp_path / "images0002 (1).png")
    with pytest.raises(BadFileError, match="not one numbered sequence"):
        load_timeline(tmp_path)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("moving_again_at", [96, 97, 98, 99])
def test_a_late_still_does_not_change_the_length(tmp_path, suffix, moving_again_at):
    assert (
        load_timeline(write_numbered_video(tmp_path / f"a{suffix}", 100, skip=range(11, moving_again_at))).frames == 100
    )


def test_a_folder_may_hold_jpeg(tmp_path):
    for number in range(3):
        Image.fromarray(draw_number(number)).save(tmp_path / f"{number}.jpg")
    assert [read_number(picture) for picture in read_pictures(tmp_path)] == [0, 1, 2]
