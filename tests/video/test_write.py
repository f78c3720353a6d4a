import io
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from sslsdata.video.timeline import load_timeline
from sslsdata.video.write import encode_image, write_video
from tests.numbered_videos import draw_number, read_numbers


def test_a_written_video_has_its_frames_at_its_rate(tmp_path):
    write_video(tmp_path / "a.mp4", (draw_number(n, (65, 49)) for n in range(30)), rate=Fraction(15000, 1001))
    assert read_numbers(tmp_path / "a.mp4") == list(range(30))
    timeline = load_timeline(tmp_path / "a.mp4")
    assert (timeline.frames, timeline.geometry.displayed_size()) == (50, (64, 48))


def test_no_frames_leave_no_file(tmp_path):
    with pytest.raises(ValueError, match="no frames"):
        write_video(tmp_path / "a.mp4", [])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("format", "error"), [("png", 0), ("jpeg", 3)])
def test_another_library_reads_an_encoded_picture(format, error):
    y, x = np.mgrid[:37, :51]
    rgb = np.dstack([5 * x, 250 - 2 * y, x + y]).astype(np.uint8)
    picture = Image.open(io.BytesIO(encode_image(rgb, format)))
    assert picture.format == format.upper()
    assert np.abs(np.asarray(picture).astype(int) - rgb).mean() <= error
