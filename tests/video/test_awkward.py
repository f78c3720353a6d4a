"""The files of tools/make_awkward_videos.py, judged by that tool's own reader."""

import json
import shutil
from fractions import Fraction

import av
import pytest

from sslsdata.errors import BadFileError
from sslsdata.records import Clip, File, Span
from sslsdata.video.cut import cut_clips
from sslsdata.video.read import read_frames
from sslsdata.video.timeline import load_timeline
from tests.numbered_videos import decode_video
from tools import make_awkward_videos
from tools.make_awkward_videos import read_counter

SIZES = {
    "rotate90.mp4": (180, 320),
    "sar_64_45.mp4": (512, 288),
    "interlaced.mp4": (360, 288),
    "size_210x260.mp4": (210, 260),
    "size_211x261.mp4": (211, 261),
}
SPANS = [Span(25, 38), Span(49, 52), Span(52, 53), Span(99, 101), Span(104, 120)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Each file's path, with the counters that it shows and their times in ticks, or None if it is truncated."""
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is absent")
    folder = tmp_path_factory.mktemp("awkward")
    make_awkward_videos.main(folder)
    return {
        folder / name: counters
        and {n: (n - counters[0]) * (Fraction(1001, 1200) if "2997" in name else 1) for n in counters}
        for name, counters in json.loads((folder / "truth.json").read_text()).items()
    }


@pytest.fixture(scope="module")
def intact(files):
    found = {path: ticks for path, ticks in files.items() if ticks}
    assert len(found) == 18
    return found


def on_screen(ticks, tick):
    return max(counter for counter, time in ticks.items() if time <= tick)


def upright(path, counters):
    """What the tool's reader gives: it sees three quarter turns in the file that is displayed on its side."""
    return [(counter, 3 if path.name == "rotate90.mp4" else 0) for counter in counters]


def test_probe_gives_length_and_displayed_size(intact):
    for path, ticks in intact.items():
        info = load_timeline(path)
        assert info.frames == {"editlist.mp4": 120, "h264_2997.mp4": 125}.get(path.name, 150), path.name
        assert info.geometry.displayed_size() == SIZES.get(path.name, (320, 180)), path.name
        assert len(load_timeline(path).pts) == len(ticks), path.name


@pytest.mark.parametrize(("start", "every"), [(0, 1), (49, 2), (99, 3), (101, 1)])
def test_frames_are_those_on_screen(intact, start, every):
    for path, ticks in intact.items():
        clip = Clip("clip", Span(start, load_timeline(path).frames), File(path, ""))
        frames = read_frames([clip], size=lambda width, height: (width, height), pixel_format="rgb24", every=every)
        expected = [on_screen(ticks, tick) for tick in range(start, clip.span.end, every)]
        assert [read_counter(frame) for frame in frames] == upright(path, expected), path.name


@pytest.mark.parametrize("spans", [SPANS, [Span(0, 2), Span(110, 120)]], ids=["dense", "with a seek"])
def test_clips_hold_exactly_the_pictures_of_their_spans(intact, tmp_path, spans):
    for path, ticks in intact.items():
        info = load_timeline(path)
        cuts = [(span, tmp_path / f"{span.start}.mp4") for span in spans]
        cut_clips([Clip("clip", Span(0, info.frames), File(path, ""))], cuts)
        for span, output in cuts:
            expected = [n for n, time in ticks.items() if span.start <= time < span.end]
            found = [read_counter(frame) for frame in decode_video(output)]
            assert found == upright(path, expected or [on_screen(ticks, span.start)]), (path.name, span)
        with av.open(output) as container:
            (stream,) = container.streams
            assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
            frame = next(container.decode(stream))
            assert (frame.width, frame.height) == tuple(side // 2 * 2 for side in info.geometry.displayed_size()), (
                path.name
            )
            assert (frame.rotation, stream.sample_aspect_ratio) == (0, 1), path.name


def test_truncated_files_are_reported(files):
    truncated = [path for path, ticks in files.items() if not ticks]
    assert len(truncated) == 3
    for path in truncated:
        with pytest.raises(BadFileError, match="truncated"):
            load_timeline(path)
