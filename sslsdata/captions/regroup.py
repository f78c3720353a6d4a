"""Turns cues, which are cut to fit a screen, into sentences."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence

from sslsdata.captions.boundaries import OPENING, guess_language, sentence_ends
from sslsdata.captions.cues import Cue, is_unspaced, join_lines

MAX_SILENCE_SECONDS = 3.0
# Text that runs on for longer than this is taken to lack punctuation, not to be one sentence.
MAX_SENTENCE_CHARACTERS = 500
MAX_SENTENCE_SECONDS = 60.0
MAX_CUES_WITHOUT_FULL_STOP = 3


def regroup(cues: Sequence[Cue], *, language: str | None = None) -> Iterator[Cue]:
    """Sentences, from cues in time order with one line each. Times inside a cue are in proportion to its text."""
    sample = " ".join(cue.text for cue in cues[:500])
    language = re.split("[-_]", language.lower())[0] if language else guess_language(sample)
    is_cased = sample != sample.lower()
    is_punctuated = bool(re.search(r"[.!?] ", sample))
    for passage in _passages(cues):
        if passage[0].seconds:
            yield from _sentences(passage, language=language, is_cased=is_cased, is_punctuated=is_punctuated)
        else:
            yield from passage


def _passages(cues: Sequence[Cue]) -> Iterator[Sequence[Cue]]:
    """Runs of cues that no sentence leaves. A cue without times stands alone."""
    first = 0
    for at, (before, cue) in enumerate(itertools.pairwise(cues), start=1):
        is_apart = not (before.seconds and cue.seconds) or cue.seconds[0] - before.seconds[1] > MAX_SILENCE_SECONDS
        if is_apart or (before.text[-1].isalnum() and OPENING.match(cue.text)):
            yield cues[first:at]
            first = at
    if cues:
        yield cues[first:]


def _sentences(cues: Sequence[Cue], *, language: str, is_cased: bool, is_punctuated: bool) -> Iterator[Cue]:
    text = join_lines(cue.text for cue in cues)
    offsets = [0]
    for before, cue in itertools.pairwise(cues):
        offsets.append(text.index(cue.text, offsets[-1] + len(before.text)))
    cue_ends = {offset + len(cue.text) for offset, cue in zip(offsets, cues, strict=True)}

    def parts(start: int, end: int) -> Iterator[Cue]:
        for at in range(bisect.bisect_right(offsets, start) - 1, bisect.bisect_left(offsets, end)):
            if (part := _part(cues[at], max(start - offsets[at], 0), end - offsets[at])).text:
                yield part

    start = 0
    for end in sentence_ends(text, cue_ends, language=language, is_cased=is_cased):
        if any(character.isalnum() for character in text[start:end]):
            sentence = list(parts(start, end))
            yield from sentence if _lacks_punctuation(sentence, is_cased=is_cased) else [_joined(sentence)]
            start = end
    rest = list(parts(start, len(text)))
    if is_punctuated and _only_lacks_full_stop(rest):
        yield _joined(rest)
    else:
        yield from (part for part in rest if any(character.isalnum() for character in part.text))


def _part(cue: Cue, first: int, last: int) -> Cue:
    assert cue.seconds
    start, end = cue.seconds
    per_character = (end - start) / len(cue.text)
    until = end if last >= len(cue.text) else start + last * per_character
    return Cue(cue.text[first:last].strip(), (start + first * per_character, until))


def _extent(parts: Sequence[Cue]) -> tuple[float, float]:
    times = [time for part in parts for time in part.seconds or ()]
    return min(times), max(times)


def _joined(parts: Sequence[Cue]) -> Cue:
    return Cue(join_lines(part.text for part in parts), _extent(parts))


def _lacks_punctuation(parts: Sequence[Cue], *, is_cased: bool) -> bool:
    """Whether the full stop after these parts only happens to follow a stretch that has none."""
    start, end = _extent(parts)
    characters = sum(len(part.text) * (3 if is_unspaced(part.text[0]) else 1) for part in parts)
    is_raw = is_cased and parts[0].text[0].islower() and not any("," in part.text for part in parts[:-1])
    is_long = characters > MAX_SENTENCE_CHARACTERS or end - start > MAX_SENTENCE_SECONDS
    return is_long or (is_raw and len(parts) > MAX_CUES_WITHOUT_FULL_STOP)


def _only_lacks_full_stop(parts: Sequence[Cue]) -> bool:
    is_short = 0 < len(parts) <= MAX_CUES_WITHOUT_FULL_STOP
    return is_short and parts[0].text[0].isupper() and all(part.text[0].islower() for part in parts[1:])
