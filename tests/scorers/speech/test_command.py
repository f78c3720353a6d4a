"""--speech from the command line, with a stand-in for Whisper."""

import sys

import av
import numpy as np
import pytest

from sslsdata.corpus import speech as transcripts
from sslsdata.corpus import whisper
from sslsdata.corpus.speech import Word
from sslsdata.errors import BadFileError
from sslsdata.records import Span
from sslsdata.video.tracks import SAMPLES_PER_FRAME
from sslsdata.video.write import write_video
from tests.running import add_video, cut, rows, sslsdata, write_lines
from tests.scorers.speech.made_up import prose, spoken, with_sound

TEXTS = prose(8)
# The speech lies in the second half, where no blind split would put it.
WORDS, SPANS = spoken(TEXTS, start=1000, pause=5)
FRAMES = SPANS[-1].end + 20


def waving(frame):
    """A hand that moves and rests in a rhythm of its own, which says nothing about the sentences."""
    picture, angle = np.full((48, 64, 3), 40, np.uint8), 0.4 * min(frame % 75, 47)
    picture[round(16 + 12 * np.cos(angle)) :][:10, round(26 + 16 * np.sin(angle)) :][:, :10] = 220
    return picture


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """Its sound is a ramp, whose height tells the frame."""
    folder = tmp_path_factory.mktemp("talk")
    ramp = np.repeat(np.arange(FRAMES) / FRAMES, SAMPLES_PER_FRAME)
    write_video(folder / "a.mp4", map(waving, range(FRAMES)))
    return with_sound(folder / "a.mp4", ramp, folder / "a.mov", codec="pcm_f32le")


@pytest.fixture
def videos(tmp_path, talk):
    (folder := tmp_path / "videos").mkdir()
    (folder / "a.mov").write_bytes(talk.read_bytes())
    return folder


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


@pytest.fixture
def heard(monkeypatch):
    """The first frame of each part that was transcribed."""
    starts = []

    def transcribe(model, samples, device, *, until_frame):
        starts.append(start := round(samples[10 * SAMPLES_PER_FRAME + 320] * FRAMES) - 10)
        words = [Word(word.text, word.span.shifted(-start)) for word in WORDS]
        return [word for word in words if word.span.end > 0 and word.span.start < until_frame + 60]

    monkeypatch.setattr(whisper, "transcribe", transcribe)
    return starts


def overlaps(work):
    return [
        Span.from_seconds(pair["start"], pair["end"]).iou(span) for pair, span in zip(rows(work), SPANS, strict=True)
    ]


def test_a_transcript_without_times_is_cut_at_its_speech(videos, work, heard):
    write_lines(videos, "a", TEXTS)
    assert "a has sound. If the signer interprets speech, --speech times" in cut(videos, work, "--no-clips")
    assert np.mean(overlaps(work)) < 0.3

    output = cut(videos, work, "--speech")

    assert np.median(overlaps(work)) > 0.6
    assert "Timed by the speech: a (8 of 8 sentences were found in the speech" in output
    assert "has sound" not in output
    assert [row["verdict"] for row in rows(work, "verdicts")] == ["speech-timed"]
    for pair in rows(work):
        assert pair["caption_kind"] == "manual"
        assert pair["confidence"] < 0.9
        with av.open(str(work / pair["clip"])) as clip:
            assert not clip.streams.audio


def test_a_video_without_captions_gets_its_text_from_the_speech(videos, work, heard, tmp_path):
    assert "--speech takes its text from that" in cut(videos, work, status=1)

    assert "There are no captions for a, so the text is what was heard" in cut(videos, work, "--speech")

    assert [(pair["text"], pair["caption_kind"]) for pair in rows(work)] == [(text, "speech") for text in TEXTS]
    assert np.median(overlaps(work)) > 0.6
    assert rows(work, "rejected") == []
    sslsdata("export", "vtt", tmp_path / "out", "-w", work)
    assert TEXTS[0] in (tmp_path / "out/a.vtt").read_text()
    assert "from speech: 8 of 8 pairs" in (tmp_path / "out/README.md").read_text()
    assert heard == [0]


def test_a_video_is_transcribed_once_whatever_else_changes(videos, work, heard):
    write_lines(videos, "a", TEXTS)
    cut(videos, work, "--speech", "--no-clips")
    assert "cut 0" in cut(None, work, "--no-clips")
    (videos / "a.mov").rename(videos / "b.mov")
    (videos / "a.txt").unlink()
    write_lines(videos, "b", TEXTS[:-1])
    assert "transcribed 0 videos" in cut(videos, work, "--speech", "--no-clips")
    assert heard == [0]
    cut(None, work, "--speech-model", "another/model", "--no-clips")
    assert heard == [0, 0]
    cut(None, work, "--no-speech", "--no-clips")
    assert rows(work, "verdicts")[0]["verdict"] != "speech-timed"


def test_parts_resume_and_join_without_a_word_lost_or_doubled(videos, work, heard, monkeypatch):
    monkeypatch.setattr(transcripts, "PART_FRAMES", 603)
    working = whisper.transcribe

    def failing(*arguments, **options):
        words = working(*arguments, **options)
        if len(heard) == 3:
            raise BadFileError("it broke")
        return words

    monkeypatch.setattr(whisper, "transcribe", failing)
    assert "its sound could not be transcribed: it broke" in cut(videos, work, "--speech", "--no-clips", status=1)
    cut(videos, work, "--speech", "--no-clips")
    assert heard == [0, 603, 1206, 1809, 1206]
    assert [pair["text"] for pair in rows(work)] == TEXTS


def test_silent_videos_are_treated_as_before(tmp_path, work, heard):
    add_video(videos := tmp_path / "videos", "a")
    assert "--speech" not in cut(videos, work, "--no-clips")
    before = rows(work)
    add_video(videos, "bare", None, first=200)

    output = cut(videos, work, "--speech", "--no-clips", status=1)

    assert "No speech was heard in a," in output
    assert rows(work) == before
    assert [(row["video"], row["reason"][:11]) for row in rows(work, "rejected")] == [("bare", "no captions")]
    assert heard == []


def test_a_model_without_speech_is_a_wrong_call(videos, work):
    assert "Add --speech" in cut(videos, work, "--speech-model", "openai/whisper-tiny", status=2)


def test_a_missing_extra_is_named_before_any_work(videos, work, monkeypatch):
    monkeypatch.setitem(sys.modules, "silero_vad", None)
    assert 'pip install ".[speech]"' in cut(videos, work, "--speech", status=2)
