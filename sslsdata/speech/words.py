"""A transcript is a list of timed words."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from sslsdata.captions.cues import Cue
from sslsdata.captions.regroup import regroup
from sslsdata.records import Sentence, Span, to_seconds

# Where Whisper leaves the punctuation out, sentences end at pauses of this length.
_PHRASE_PAUSE_FRAMES = 10
_SENTENCE_ENDS = tuple(".!?…。！？।؟")


@dataclass(frozen=True, slots=True)
class Word:
    """`text` keeps its punctuation, and the space before it in scripts that have spaces."""

    text: str
    span: Span

    @property
    def ends_sentence(self) -> bool:
        return self.text.rstrip('"”’»)').endswith(_SENTENCE_ENDS)


def sentences_of(words: Sequence[Word]) -> tuple[Sentence, ...]:
    """For a video without captions. Phrases are regrouped just as the cues of subtitles are."""
    ends = [
        at
        for at, (word, following) in enumerate(itertools.pairwise(words), start=1)
        if word.ends_sentence or following.span.start - word.span.end >= _PHRASE_PAUSE_FRAMES
    ]
    phrases = [words[first:last] for first, last in itertools.pairwise([0, *ends, len(words)]) if first < last]
    cues = [
        Cue(text, (to_seconds(phrase[0].span.start), to_seconds(phrase[-1].span.end)))
        for phrase in phrases
        if (text := " ".join("".join(word.text for word in phrase).split()))
    ]
    return tuple(
        Sentence(cue.text, index, cue=cue.seconds and Span.from_seconds(*cue.seconds))
        for index, cue in enumerate(regroup(cues))
    )
