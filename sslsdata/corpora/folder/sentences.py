"""Puts one video's captions on its clock."""

from collections.abc import Sequence
from dataclasses import replace

from sslsdata.captions.clock import too_short
from sslsdata.captions.cues import Cue
from sslsdata.captions.sounds import is_sound
from sslsdata.corpora.overlaps import separate
from sslsdata.records import MAX_VIDEO_HOURS, Rejection, Sentence, Span, to_frames
from sslsdata.segmentation.placement import outside_reason

_LATEST_CUE_FRAMES = to_frames(2 * MAX_VIDEO_HOURS * 3600)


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
            rejected[index] = Rejection(video, cue.text, problem, failed=cue.is_failure)
        elif labelled and cue.seconds and (haste := too_short(cue.text, cue.seconds[1] - cue.seconds[0])):
            rejected[index] = Rejection(video, cue.text, haste, failed=False)
        else:
            sentences.append(Sentence(cue.text, index, cue=cue.seconds and _not_empty(Span.from_seconds(*cue.seconds))))
    if labelled:
        labels = separate([span for each in sentences if each.cue and (span := each.cue.intersection(Span(0, frames)))])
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
    span = Span.from_seconds(*cue.seconds)
    # A cue outside the video may only be on a wrong clock, which the aligner judges. A label cannot be.
    is_hopeless = max(abs(span.start), abs(span.end)) > _LATEST_CUE_FRAMES
    return outside_reason(_not_empty(span), frames) if labelled or is_hopeless else None


def _not_empty(span: Span) -> Span:
    return Span(span.start, max(span.end, span.start + 1))
