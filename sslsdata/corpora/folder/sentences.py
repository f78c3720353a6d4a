"""Puts one video's captions on its clock."""

from collections.abc import Sequence
from dataclasses import replace

from sslsdata.captions.cues import Cue
from sslsdata.captions.markup import is_sound
from sslsdata.corpora.overlaps import separate
from sslsdata.records import Rejection, Sentence, Span, to_seconds


def place_sentences(
    video: str, cues: Sequence[Cue], frames: int, *, labelled: bool
) -> tuple[tuple[Sentence, ...], list[Rejection]]:
    """Each cue becomes a sentence or a rejection. Its times become the label if `labelled`, and else the cue.

    A video with no times at all is simply unlabelled, so that a corpus can be labelled in part.
    """
    sentences, rejected = [], {}
    labelled = labelled and any(cue.seconds for cue in cues)
    for index, cue in enumerate(cues):
        if is_sound(cue.text):
            rejected[index] = Rejection(video, cue.text, "a sound tag, not a sentence", failed=False)
        elif problem := cue.problem or _timing_problem(cue, frames, labelled=labelled):
            rejected[index] = Rejection(video, cue.text, problem)
        else:
            sentences.append(Sentence(cue.text, index, cue=_clamped(cue.seconds, frames) if cue.seconds else None))
    if labelled:
        labels = separate([sentence.cue for sentence in sentences if sentence.cue])
        sentences = [
            replace(sentence, cue=None, label=label) for sentence, label in zip(sentences, labels, strict=True)
        ]
        for sentence in sentences:
            if not sentence.label:
                rejected[sentence.index] = Rejection(video, sentence.text, "its times lie inside another sentence's")
    kept = tuple(sentence for sentence in sentences if sentence.index not in rejected)
    return kept, [rejected[index] for index in sorted(rejected)]


def _timing_problem(cue: Cue, frames: int, *, labelled: bool) -> str | None:
    if not cue.seconds:
        return "it has no times, which --labelled needs" if labelled else None
    start, end = cue.seconds
    if start >= to_seconds(frames):
        return f"the cue starts at {start:.2f} s, past the end of the video at {to_seconds(frames):.2f} s"
    if start < 0 and end <= 0:
        return f"the cue ends at {end:.2f} s, before the video starts"
    return None


def _clamped(seconds: tuple[float, float], frames: int) -> Span:
    span = Span.from_seconds(*seconds)
    start = min(max(span.start, 0), frames - 1)
    return Span(start, min(max(span.end, start + 1), frames))
