"""Transcripts that need no model, and videos with sound."""

from fractions import Fraction

import av
import numpy as np

from sslsdata.corpus.speech import Word
from sslsdata.records import Span

WORD_FRAMES = 10


def spoken(texts, *, start=0, pause=25):
    """The words of these sentences at a steady pace, and the span of each sentence."""
    words, spans = [], []
    for text in texts:
        first = start
        for word in text.split():
            words.append(Word(f" {word}", Span(start, start + WORD_FRAMES)))
            start += WORD_FRAMES
        spans.append(Span(first, start))
        start += pause
    return words, spans


def prose(count, seed=0, letters="abcdefghijklm"):
    """Sentences of 5 to 20 words, from a vocabulary that follows Zipf's law and is the same for every seed."""
    spelling, random = np.random.default_rng(0), np.random.default_rng(seed)
    vocabulary = ["".join(spelling.choice(list(letters), 5)) for _ in range(2000)]
    shares = 1 / np.arange(2, 2002)
    sentences = (random.choice(vocabulary, random.integers(5, 21), p=shares / shares.sum()) for _ in range(count))
    return [" ".join(words).capitalize() + "." for words in sentences]


def with_sound(video, samples, path, *, codec="aac", rate=16_000, sound_start=0.0, picture_start=0.0):
    """A copy of the video with these mono samples as its sound track."""
    with av.open(str(video)) as source, av.open(str(path), "w") as out:
        pictures = out.add_stream_from_template(source.streams.video[0])
        sound = out.add_stream(codec, rate=48_000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.asarray(samples, np.float32)[None], format="flt", layout="mono")
        frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(sound_start * rate)
        packets = [packet for packet in source.demux(video=0) if packet.dts is not None]
        for packet in packets:
            shift = round(picture_start / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, pictures
        packets += [*sound.encode(frame), *sound.encode(None)]
        out.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path
