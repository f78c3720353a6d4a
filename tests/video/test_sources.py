"""Interlaced, HDR and large sources. ffmpeg makes the first two, so that the project is not its own reference."""

import shutil
import subprocess

import av
import numpy as np
import pytest

from sslsdata.records import Span
from sslsdata.video import timeline as timeline_module
from sslsdata.video.convert import Converter
from sslsdata.video.cut import cut_clips
from sslsdata.video.read import read_frames
from tests.numbered_videos import decode_video
from tests.video.test_read import clip_of

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
WHITE_BAR = "color=black:s=256x96:r=50:d=1,geq=lum='if(between(X,4*N,4*N+15),235,16)':cb=128:cr=128"
COLOURS = [(40, 40, 40), (128, 128, 128), (200, 150, 120), (60, 110, 170)]


def ffmpeg(source, filters, path, *options):
    command = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", source, "-vf", filters, *options, "-threads", "1", path]
    subprocess.run(command, check=True)
    return clip_of(path)


def first_frame(path):
    with av.open(path) as container:
        return next(container.decode(video=0))


@needs_ffmpeg
@pytest.mark.parametrize("order", ["tff", "bff"])
@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.mpg", "mpeg2video")])
def test_interlaced_video_gives_whole_pictures_at_the_right_times(order, name, codec, tmp_path):
    options = "-c:v", codec, "-flags", "+ildct+ilme", "-g", "6", "-qmax", "4"
    clip = ffmpeg(WHITE_BAR, f"interlace={order}:lowpass=off", tmp_path / name, *options)
    cut_clips([clip], [(Span(7, 16), tmp_path / "clip.mp4")])
    assert not first_frame(tmp_path / "clip.mp4").interlaced_frame
    read = list(read_frames([clip], size=(256, 96), pixel_format="rgb24"))
    assert len(read) == 25
    for number, picture in [*enumerate(decode_video(tmp_path / "clip.mp4"), 7), *enumerate(read)]:
        for row in picture[40:42, :, 1]:
            assert np.flatnonzero(row > 127).tolist() == list(range(8 * number, 8 * number + 16))


@needs_ffmpeg
@pytest.mark.parametrize(("transfer", "levels"), [("smpte2084", 8), ("arib-std-b67", 17)])
def test_hdr_gets_the_colours_and_tags_of_ordinary_video(transfer, levels, tmp_path):
    """zscale's HLG is a little paler than the standard's, since it applies the system gamma to each channel."""
    stripes = ("+".join(f"eq(floor(X/16),{n})*{value}" for n, value in enumerate(row)) for row in np.transpose(COLOURS))
    source = "color=s=64x48:r=25:d=0.2,format=gbrp,geq=r='{}':g='{}':b='{}'".format(*stripes)
    to_hdr = f"zscale=tin=bt709:pin=bt709:t={transfer}:p=bt2020:m=bt2020nc:r=tv:npl=203,format=yuv420p10le"
    clip = ffmpeg(source, to_hdr, tmp_path / "a.mp4", "-crf", "4")
    cut_clips([clip], [(Span(0, 5), tmp_path / "clip.mp4")])
    frame = first_frame(tmp_path / "clip.mp4")
    assert (frame.color_trc, frame.color_primaries, frame.colorspace) == (1, 1, 1)
    read = next(read_frames([clip], size=(64, 48), pixel_format="rgb24"))
    for picture in (decode_video(tmp_path / "clip.mp4")[0], read):
        np.testing.assert_allclose(picture[24, 8::16], COLOURS, atol=levels)


@pytest.mark.parametrize("rate", [24, 25, 30, 50])
@pytest.mark.parametrize(
    "structure", ["bframes=3", "bframes=2:b-pyramid=none", "bframes=0", "bframes=7:b-pyramid=none"]
)
def test_rough_reading_keeps_time_and_skips_unreferenced_pictures(rate, structure, tmp_path, monkeypatch):
    """The brightness of each picture tells its time, so a blend must give that of the picture that it stands for."""
    path = tmp_path / "a.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate, {"crf": "4", "x264-params": f"{structure}:b-adapt=0:scenecut=0"})
        stream.width, stream.height, stream.codec_context.thread_count = 32, 32, 1
        for number in range(49):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 32), 5 * number, np.uint8), "gray")))
        container.mux(stream.encode(None))
    exact = np.array(list(read_frames([clip_of(path)], size=(8, 8), pixel_format="gray", every=2)), int)
    converted, convert = [], Converter.convert
    monkeypatch.setattr(timeline_module, "_COSTLY_PIXELS", 0)
    monkeypatch.setattr(Converter, "convert", lambda *given: converted.append(given[1].number) or convert(*given))
    rough = np.array(list(read_frames([clip_of(path)], size=(8, 8), pixel_format="gray", every=2, rough=True)))
    np.testing.assert_allclose(rough, exact, atol=2)
    if step := {"bframes=3": 2, "bframes=2:b-pyramid=none": 3}.get(structure):
        assert {number % step for number in converted} == {0}
