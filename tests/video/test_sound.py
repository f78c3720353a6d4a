import av
import numpy as np
import pytest
from scipy.io import wavfile

from sslsdata.records import Span
from sslsdata.video.tracks import SAMPLE_RATE, has_sound, read_sound
from tests.numbered_videos import write_numbered_video
from tests.scorers.speech.made_up import with_sound

SECONDS = 20


@pytest.fixture(scope="module")
def silent(tmp_path_factory):
    return write_numbered_video(tmp_path_factory.mktemp("sound") / "silent.mp4", 25 * SECONDS)


def beeps(*seconds):
    time = np.arange(SECONDS * SAMPLE_RATE) / SAMPLE_RATE
    return 0.5 * np.sin(2 * np.pi * 440 * time) * sum((start <= time) & (time < start + 0.2) for start in seconds)


def onsets(samples):
    loud = np.flatnonzero(np.abs(samples) > 0.15) / SAMPLE_RATE
    return loud[np.diff(loud, prepend=-1) > 0.1].tolist()


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "aac"), ("mkv", "libopus"), ("ts", "mp2"), ("mov", "pcm_s16le")])
@pytest.mark.parametrize(("sound_start", "picture_start"), [(0, 0), (1, 0), (0, 1)])
def test_sound_is_on_the_clock_of_the_pictures(silent, tmp_path, suffix, codec, sound_start, picture_start):
    starts = {"sound_start": sound_start, "picture_start": picture_start}
    path, lag = (
        with_sound(silent, beeps(3, 15), tmp_path / f"a.{suffix}", codec=codec, **starts),
        sound_start - picture_start,
    )
    assert has_sound(path)
    assert onsets(read_sound(path, Span(0, 500))) == pytest.approx([3 + lag, 15 + lag], abs=0.03)
    late = read_sound(path, Span(300, 600))
    assert len(late) == 12 * SAMPLE_RATE
    assert onsets(late) == pytest.approx([3 + lag], abs=0.03)


def test_stereo_in_opposite_phase_is_heard(silent, tmp_path):
    wavfile.write(tmp_path / "a.wav", SAMPLE_RATE, np.float32([beeps(3, 15), beeps(3) - beeps(15)]).T.copy())
    path = tmp_path / "a.mkv"
    with av.open(str(silent)) as video, av.open(str(tmp_path / "a.wav")) as sound, av.open(str(path), "w") as out:
        streams = [out.add_stream_from_template(each.streams[0]) for each in (video, sound)]
        for source, stream in zip((video, sound), streams, strict=True):
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = stream
                out.mux(packet)
    assert onsets(read_sound(path, Span(0, 500))) == pytest.approx([3, 15], abs=0.03)


def test_a_video_without_a_track_is_silent(silent, tmp_path):
    assert not has_sound(silent)
    assert not has_sound(tmp_path / "absent.mp4")
    assert not read_sound(silent, Span(0, 25)).any()


def test_damage_in_the_sound_does_not_move_what_follows(silent, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.01, SECONDS * SAMPLE_RATE)
    path = with_sound(silent, beeps(3, 15) + noise, tmp_path / "a.mp4")
    content = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        for packet in [*container.demux(audio=0)][300:400]:
            content[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(content)
    assert onsets(read_sound(path, Span(0, 500))) == pytest.approx([3, 15], abs=0.03)
