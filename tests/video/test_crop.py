from dataclasses import astuple

import numpy as np
import pytest

from sslsdata.errors import UsageError
from sslsdata.records import Box, Span
from sslsdata.video.crop import find_signer, parse_box
from sslsdata.video.read import read_frames
from sslsdata.video.write import write_video
from tests.video.test_read import clip_of

FRAMES, WIDTH, HEIGHT = 200, 256, 144


@pytest.mark.parametrize("text", ["0.7,0.5,0.3,0.5", " .7, .5, .3, .5 ", "[0.7, 0.5, 0.3, 0.5]", "0.7,0.5,0.31,0.5"])
def test_a_box_is_read_as_people_type_it(text):
    assert astuple(parse_box(text)) == pytest.approx((0.7, 0.5, 0.3, 0.5))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("900,400,380,320", "not pixels"),
        ("0.7,0.5,1,1", "outside"),
        ("-0.1,0,1,1", "inside"),
        ("0,0,0,1", "width"),
        ("0,0,nan,1", "width"),
        ("0,7,0,5,0,3,0,5", "four numbers"),
        ("left", "four numbers"),
    ],
)
def test_a_wrong_box_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_box(text)


def drawn_signer(width, height):
    y, x = np.mgrid[:height, :width] / np.array([height, width])[:, None, None]
    still = np.full((height, width, 3), (90, 140, 200), np.uint8)
    still[(abs(x - 0.5) < 0.22) & (y > 0.35)] = 30
    still[np.hypot(x - 0.5, y - 0.22) < 0.13] = (220, 170, 140)
    for step in range(FRAMES):
        picture = still.copy()
        for side, pace in [(-1, 0.31), (1, 0.43)]:
            hand = 0.5 + side * (0.12 + 0.1 * np.sin(pace * step)), 0.6 + 0.15 * np.cos(0.8 * pace * step)
            picture[np.hypot(x - hand[0], y - hand[1]) < 0.07] = (220, 170, 140)
        yield picture


def over_programme(signer, x, y):
    """Panning shots with a cut every second, and a ticker."""
    random = np.random.default_rng(0)
    ticker = random.integers(0, 2, (3, 300, 1), np.uint8).repeat(3, 0).repeat(3, 1) * 255
    for step, inset in enumerate(signer):
        if step % 25 == 0:
            scene, speed = random.integers(0, 256, (12, 30, 3), np.uint8).repeat(12, 0).repeat(12, 1), step // 25 % 4
        picture = scene[:, speed * (step % 25) :][:, :WIDTH].copy()
        picture[-9:] = ticker[:, 2 * step : 2 * step + WIDTH]
        picture[y : y + inset.shape[0], x : x + inset.shape[1]] = inset
        yield picture


def pixels(box):
    return np.array(astuple(box)) * (WIDTH, HEIGHT, WIDTH, HEIGHT)


@pytest.mark.parametrize("place", [(190, 66, 60, 60), (8, 8, 48, 48)])
def test_an_inset_is_found(tmp_path, place):
    write_video(tmp_path / "a.mp4", over_programme(drawn_signer(*place[2:]), *place[:2]))
    assert pixels(find_signer(tmp_path / "a.mp4", FRAMES)) == pytest.approx(place, abs=4)


def side_by_side(first, second, resting):
    """Two people in the lower corners of a still studio. The second rests for the first `resting` frames."""
    first, second = list(first), list(second)
    for step in range(FRAMES):
        picture = np.full((HEIGHT, WIDTH, 3), (90, 140, 200), np.uint8)
        other = second[-1 - max(step, resting)]
        picture[-len(first[step]) :, 10 : 10 + first[step].shape[1]] = first[step]
        picture[-len(other) :, -10 - other.shape[1] : -10] = other
        yield picture


@pytest.mark.parametrize(("size", "resting"), [(60, 0), (40, 0), (60, 120)], ids=["alike", "smaller", "taking turns"])
def test_two_people_are_both_kept(tmp_path, size, resting):
    write_video(tmp_path / "a.mp4", side_by_side(drawn_signer(60, 60), drawn_signer(size, size), resting))
    x, y, width, height = pixels(find_signer(tmp_path / "a.mp4", FRAMES) or Box(0, 0, 1, 1))
    assert (x <= 20, x + width >= WIDTH - 20, y <= HEIGHT - 54, y + height >= HEIGHT - 6) == (True,) * 4


def test_two_real_signers_are_both_kept(shared, tmp_path):
    paths = [shared / f"data/excerpts/videos/{name}.1.mp4" for name in ("-06_nJnhORg", "-d5dN54tH2E")]
    clips = [clip_of(path, Span(0, FRAMES), Box(0.2, 0, 0.65, 1)) for path in paths]
    people = [read_frames([clip], size=(100, 90), pixel_format="rgb24") for clip in clips]
    write_video(tmp_path / "a.mp4", side_by_side(*people, resting=0))
    x, _, width, _ = pixels(find_signer(tmp_path / "a.mp4", FRAMES) or Box(0, 0, 1, 1))
    assert (x <= 25, x + width >= WIDTH - 25) == (True, True)


def test_a_real_signer_is_found_and_left_whole(shared, tmp_path):
    path = shared / "data/excerpts/videos/-06_nJnhORg.1.mp4"
    assert find_signer(path, FRAMES) is None
    signer = read_frames([clip_of(path, Span(0, FRAMES), Box(0.2, 0, 0.65, 1))], size=(70, 60), pixel_format="rgb24")
    write_video(tmp_path / "a.mp4", over_programme(signer, 180, 6))
    assert pixels(find_signer(tmp_path / "a.mp4", FRAMES)) == pytest.approx((180, 6, 70, 60), abs=4)


@pytest.mark.parametrize(
    ("pictures", "frames"),
    [
        (lambda: drawn_signer(104, 130), FRAMES),
        (lambda: drawn_signer(104, 130), 8),
        (lambda: over_programme([np.zeros((0, 0, 3))] * FRAMES, 0, 0), FRAMES),
        (lambda: [np.zeros((48, 64, 3), np.uint8)] * 30, 30),
    ],
    ids=["a signer who fills the picture", "too short", "a programme alone", "a still"],
)
def test_the_whole_picture_is_kept(tmp_path, pictures, frames):
    write_video(tmp_path / "a.mp4", pictures())
    assert find_signer(tmp_path / "a.mp4", frames) is None
