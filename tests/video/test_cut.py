import errno
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import Box, Span, clips_within
from sslsdata.video.cut import cut_clips
from sslsdata.video.read import read_frames
from sslsdata.video.timeline import load_timeline
from tests.numbered_videos import decode_video, read_number, read_numbers, write_numbered_folder, write_numbered_video
from tests.video.pictures import read_pictures
from tests.video.test_read import clip_of

NTSC = Fraction(30000, 1001)


def cut(clips, spans, folder, **options):
    paths = [folder / f"clip{number}.mp4" for number in range(len(spans))]
    cut_clips(clips, list(zip(spans, paths, strict=True)), **options)
    return paths


def timing(path):
    """When each picture appears, and the length that a player shows, in seconds."""
    with av.open(path) as container:
        times = [frame.pts * Fraction(str(frame.time_base)) for frame in container.decode(video=0)]
        return times, pytest.approx(container.duration / av.time_base, abs=0.002)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_numbered_video(tmp_path_factory.mktemp("source") / "a.mp4", 150, key_every=50)


@pytest.fixture(scope="module", params=[("a.mp4", NTSC), ("a.mkv", NTSC), ("a.mkv", 24), ("a.ts", 60)], ids=str)
def video(request, tmp_path_factory):
    name, rate = request.param
    return write_numbered_video(tmp_path_factory.mktemp("rates") / name, 400, rate=rate), Fraction(rate)


def test_cuts_do_not_snap_to_key_frames(source, tmp_path):
    before = source.read_bytes()
    spans = [Span.from_seconds(*seconds) for seconds in [(1.0, 1.5), (1.5, 3.0), (3.0, 5.0)]]
    found = [read_numbers(path) for path in cut([clip_of(source)], spans, tmp_path)]
    assert found == [list(range(25, 38)), list(range(38, 75)), list(range(75, 125))]
    assert source.read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clip0.mp4", "clip1.mp4", "clip2.mp4"]


@settings(max_examples=10)
@given(edges=st.lists(st.tuples(st.integers(0, 150), st.integers(2, 16)), min_size=1, max_size=4))
def test_any_spans_keep_their_pictures_and_timing(video, tmp_path_factory, edges):
    path, rate = video
    spans = [Span(start, start + length) for start, length in edges]
    for span, output in zip(spans, cut([clip_of(path)], spans, tmp_path_factory.mktemp("clips")), strict=True):
        expected = [number for number in range(400) if span.start <= number * 25 / rate < span.end]
        assert read_numbers(output) == expected
        assert timing(output) == ([step / rate for step in range(len(expected))], float(len(expected) / rate))


def test_deeply_overlapping_cuts_are_all_written(source, tmp_path):
    spans = [Span(start, start + 12) for start in range(10, 0, -1)]
    found = [read_numbers(path) for path in cut([clip_of(source)], spans, tmp_path, threads=2)]
    assert found == [list(range(span.start, span.end)) for span in spans]


def test_a_variable_rate_and_stills_keep_their_timing(tmp_path):
    path = write_numbered_video(tmp_path / "a.mp4", 150, skip=range(11, 90))
    across, inside, into = cut([clip_of(path)], [Span(9, 92), Span(40, 65), Span(5, 30)], tmp_path)
    assert read_numbers(across) == [9, 10, 90, 91]
    assert timing(across) == ([Fraction(tick, 25) for tick in (0, 1, 81, 82)], 83 / 25)
    assert (read_numbers(inside), timing(inside)[1]) == ([10], 1.0)
    assert (read_numbers(into), timing(into)[1]) == ([5, 6, 7, 8, 9, 10], 1.0)


def test_a_cut_may_cross_joins_of_unlike_clips(source, tmp_path):
    clips = [
        clip_of(source, Span(100, 110)),
        clip_of(write_numbered_folder(tmp_path / "b", 3, first=200, size=(129, 97))),
        clip_of(write_numbered_video(tmp_path / "c.mp4", 20, first=300, rate=50, size=(32, 24))),
    ]
    (path,) = cut(clips, [Span(8, 15)], tmp_path)
    assert read_numbers(path) == [108, 109, 200, 201, 202, 300, 301, 302, 303]
    assert timing(path) == ([Fraction(step, 50) for step in (0, 2, 4, 6, 8, 10, 11, 12, 13)], 7 / 25)


def test_a_new_shape_in_mid_stream_gets_bars(tmp_path):
    parts = [
        write_numbered_video(tmp_path / f"{first}.ts", 20, first=first - 10, skip=range(first), size=size, bf="0")
        for first, size in [(10, (64, 48)), (30, (48, 72))]
    ]
    with av.open(tmp_path / "a.ts", "w") as writer:
        for place, part in enumerate(parts):
            with av.open(part) as reader:
                stream = writer.streams[0] if place else writer.add_stream_from_template(reader.streams[0])
                for step, packet in enumerate(packet for packet in reader.demux() if packet.size):
                    packet.pts = packet.dts = 3600 * (10 * place + step)
                    packet.stream = stream
                    writer.mux(packet)
    clips = [clip_of(tmp_path / "a.ts")]
    assert read_numbers(cut(clips, [Span(8, 12)], tmp_path, size=(32, 32))[0]) == [18, 19, 30, 31]
    last = decode_video(cut(clips, [Span(8, 12)], tmp_path)[0])[-1]
    assert last.shape == (48, 64, 3)
    assert last[:, :14].max() < 20 and last[2:10, 18:30].min() > 230


def test_a_box_and_a_size_shape_the_clip(source, tmp_path):
    clips = [clip_of(source, box=Box(0, 0, 0.5, 0.25))]
    (picture,) = decode_video(cut(clips, [Span(0, 1)], tmp_path)[0])
    assert picture.shape == (12, 32, 3) and picture.mean() > 240
    assert decode_video(cut(clips, [Span(0, 1)], tmp_path, size=(20, 40))[0])[0].shape == (40, 20, 3)
    with pytest.raises(UsageError, match="even"):
        cut(clips, [Span(0, 1)], tmp_path, size=(21, 40))


@pytest.mark.parametrize(
    ("codec", "pixel_format", "matrix", "levels", "size"),
    [
        ("libx264", "yuv420p", "ITU709", "MPEG", (64, 48)),
        ("libx264", "yuv420p", "ITU601", "JPEG", (64, 48)),
        ("libvpx-vp9", "yuv420p", "ITU709", "JPEG", (64, 48)),
        ("libx264", "yuv444p10le", "BT2020", "MPEG", (64, 48)),
        ("libx264", "yuv420p", None, "MPEG", (1280, 720)),
        ("png", "rgb24", None, None, (64, 48)),
    ],
)
def test_colours_are_kept(tmp_path, codec, pixel_format, matrix, levels, size):
    colour, path = (40, 200, 90), tmp_path / ("a.mov" if codec == "png" else "a.mkv")
    frame = av.VideoFrame.from_ndarray(np.full((*size[::-1], 3), colour, np.uint8))
    if levels:
        frame = frame.reformat(format=pixel_format, dst_colorspace=matrix or "ITU709", dst_color_range=levels)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=25, width=size[0], height=size[1], pix_fmt=pixel_format)
        if matrix:
            stream.codec_context.colorspace, stream.codec_context.color_range = frame.colorspace, frame.color_range
        container.mux([*stream.encode(frame), *stream.encode(None)])
    (output,) = cut([clip_of(path)], [Span(0, 1)], tmp_path, size=(64, 48))
    for picture in [next(read_pictures(path)), decode_video(output)[0]]:
        assert picture.mean(axis=(0, 1)) == pytest.approx(colour, abs=4)
    with av.open(output) as container:
        assert container.streams.video[0].codec_context.pix_fmt == "yuv420p"


def test_the_index_comes_first_so_that_browsers_start_at_once(source, tmp_path):
    cut_clips([clip_of(source)], [(Span(0, 10), tmp_path / "-a:b %d 手話.mp4")])
    content = (tmp_path / "-a:b %d 手話.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


def test_a_span_past_the_end_is_refused(source, tmp_path):
    with pytest.raises(BadFileError, match=r"nothing from 10\.0 s to 11\.0 s"):
        cut([clip_of(source)], [Span.from_seconds(10, 11)], tmp_path)


def test_a_failure_leaves_only_complete_clips(tmp_path):
    folder = write_numbered_folder(tmp_path / "in", 90)
    (folder / "images0080.png").write_text("damaged")
    with pytest.raises(BadFileError):
        cut([clip_of(folder)], [Span(0, 5), Span(5, 90), Span(70, 85)], tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["clip0.mp4"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("length", [1, 150])
def test_a_full_disk_is_no_bad_input(source, tmp_path, length):
    (tmp_path / "clip0.mp4.partial").symlink_to("/dev/full")
    with pytest.raises(OSError) as caught:
        cut([clip_of(source)], [Span(0, length)], tmp_path)
    assert caught.value.errno == errno.ENOSPC
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("fps", "numbers"), [(12.5, [10, 12, 100]), (50, [10, 10, 11, 11, 12, 12, 13, 13, 100, 100, 101, 101]), (1, [10])]
)
def test_a_rate_drops_or_repeats_frames_across_a_join(source, tmp_path, fps, numbers):
    clips = [replace(clip_of(source), span=span) for span in (Span(8, 14), Span(100, 110))]
    (path,) = cut(clips, [Span(2, 8)], tmp_path, fps=fps)
    assert read_numbers(path) == numbers
    assert timing(path) == ([number / Fraction(fps) for number in range(len(numbers))], len(numbers) / fps)
    frames = read_frames(list(clips_within(clips, Span(2, 8))), size=(32, 32), pixel_format="rgb24", fps=fps)
    assert list(map(read_number, frames)) == numbers


def test_the_videos_own_rate_gives_each_frame_once(video, tmp_path):
    path, rate = video
    (output,) = cut([clip_of(path)], [Span(0, 50)], tmp_path, fps=float(load_timeline(path).rate))
    assert read_numbers(output) == list(range(round(2 * rate)))


def test_a_clip_that_shrinks_hd_keeps_its_frames(tmp_path):
    path = write_numbered_video(tmp_path / "hd.mp4", 12, size=(1280, 720))
    assert read_numbers(*cut([clip_of(path)], [Span(3, 11)], tmp_path, size=90)) == list(range(3, 11))
