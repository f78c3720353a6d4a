"""Turns cues, which are cut to fit a screen, into sentences."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence

from sslsdata.captions.boundaries import OPENING, guess_language, sentence_ends
from sslsdata.captions.cues import Cue, ends_sentence, follows_closely, in_time_order, is_unspaced, join_lines
from sslsdata.captions.languages import standard_tag
from sslsdata.captions.parallel import lanes

# Text that runs on for longer than this is taken to lack punctuation, not to be one sentence.
MAX_SENTENCE_CHARACTERS = 500
MAX_SENTENCE_SECONDS = 60.0
MAX_CUES_WITHOUT_FULL_STOP = 3

# A cue that ends so is in mid-sentence, whatever follows.
_UNFINISHED = re.compile(
    r"(?:[,:;]|\b(?:the|a|and|or|of|to|in|at|with|from|for|by|is|my|der|die|das|den|dem|und|mit|von|im|eine[nmr]?"
    r"|le|la|les|de|du|et|el|los|y|con|il|di|w|z|i|в|и|с))$"
)


def regroup(cues: Sequence[Cue], *, language: str | None = None) -> Iterator[Cue]:
    """Sentences, from cues in time order with one line each. Times inside a cue are in proportion to its text."""
    sample = " ".join(cue.text for cue in cues[:500])
    language = standard_tag(language).partition("-")[0] or guess_language(sample)
    is_cased = sample != sample.lower()
    is_punctuated = bool(re.search(r"[.!?](?: |$)", sample))

    def sentences(lane: Sequence[Cue]) -> Iterator[Cue]:
        for passage in _passages(lane):
            if passage[0].seconds and not passage[0].problem:
                yield from _sentences(passage, language=language, is_cased=is_cased, is_punctuated=is_punctuated)
            else:
                yield from passage

    running, aside = lanes(cues)
    return iter(in_time_order([*sentences(running), *sentences(aside)])) if aside else sentences(running)


def _passages(cues: Sequence[Cue]) -> Iterator[Sequence[Cue]]:
    """Runs of cues that no sentence leaves. A cue that cannot be used stands alone."""
    first, unmarked = 0, _unmarked_ends(cues)
    for at, (before, cue) in enumerate(itertools.pairwise(cues), start=1):
        is_apart = not follows_closely(before, cue) or before.problem or cue.problem or before.is_sung != cue.is_sung
        if is_apart or at in unmarked or (before.text[-1].isalnum() and OPENING.match(cue.text)):
            yield cues[first:at]
            first = at
    if cues:
        yield cues[first:]


def _unmarked_ends(cues: Sequence[Cue]) -> set[int]:
    """The cues that begin a sentence, if their captioner writes question marks but leaves out full stops."""
    stops = sum(ends_sentence(cue.text) and not re.search(r"(?:[!?！？؟…]|\.\.)\W*$", cue.text[-8:]) for cue in cues)
    joins = [at for at in range(1, len(cues)) if not ends_sentence(cues[at - 1].text)]
    unfinished = {at for at in joins if _UNFINISHED.search(cues[at - 1].text[-8:])}
    sample = " ".join(cue.text for cue in cues[:500])
    if 2 * sum(map(str.islower, sample)) < sum(map(str.isalpha, sample)) or sample.islower():
        has_inner_stops = bool(re.search(r"[.。।۔] ?\w", sample))
        return set(joins) - unfinished if len(joins) >= max(3, 10 * stops) and not has_inner_stops else set()
    capitals = {at for at in joins if cues[at].text.lstrip('"“„«¿¡')[:1].isupper()}
    ends = capitals - unfinished
    # Some editors put a capital on every line, and German has one on every noun.
    is_habit = (
        len(ends) > max(stops, 1 + bool(stops)) and 2 * len(ends) >= len(joins) and len(ends) > 0.85 * len(capitals)
    )
    return ends if is_habit else set()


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
