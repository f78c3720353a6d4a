"""Cues that are on screen together. Two tracks or languages in one file must not end up in one sentence."""

import bisect
import functools
import itertools
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from sslsdata.corpus.captions.cues import Cue, ends_sentence, is_unspaced
from sslsdata.errors import BadFileError

# Fewer cues than this on top of the others are signs in the picture, or people who talk at once.
SECOND_TRACK_SHARE = 0.3
MOST = 0.8
_EDGE_SECONDS = 0.05


def with_runs(cues: Sequence[Cue]) -> list[Cue]:
    """For cues in the order of the file. Those without a track get one, and another wherever time goes back."""
    marked, run, start = [], 0, -1e12
    for cue in cues:
        if cue.seconds:
            run, start = run + (cue.seconds[0] < start), cue.seconds[0]
        marked.append(replace(cue, track=str(run)) if run and not cue.track else cue)
    return marked


def as_one_track(cues: Sequence[Cue], name: str) -> list[Cue]:
    """For cues in time order that still have their lines. Those with the same times are the lines of one caption.

    Raises BadFileError if they are two tracks or languages.
    """
    timed = [cue for cue in cues if cue.seconds and cue.text]
    for key in (_track, _script_of):
        others = _on_top(timed, key)
        if others and len(others) >= SECOND_TRACK_SHARE * len(timed):
            raise _two_tracks(name, timed[min(others)])
    if example := _translated(timed):
        raise _two_tracks(name, example)
    joined: list[Cue] = []
    for cue in cues:
        if joined and cue.seconds and (joined[-1].seconds, joined[-1].track) == (cue.seconds, cue.track):
            cue = replace(cue, text=f"{joined.pop().text}\n{cue.text}".strip())
        joined.append(cue)
    return joined


def lanes(cues: Sequence[Cue]) -> tuple[list[Cue], list[Cue]]:
    """The running text, and the cues that come and go on top of it."""
    aside = _on_top(cues, _track) | _on_top(cues, _script_of)
    shown = (0.0, 0.0)
    for at, cue in enumerate(cues):
        if cue.seconds and at not in aside:
            if shown[0] + _EDGE_SECONDS < cue.seconds[0] and cue.seconds[1] < shown[1] - _EDGE_SECONDS:
                aside.add(at)
            else:
                shown = cue.seconds
    return [cue for at, cue in enumerate(cues) if at not in aside], [cues[at] for at in sorted(aside)]


def _two_tracks(name: str, example: Cue) -> BadFileError:
    assert example.seconds
    return BadFileError(
        f"{name} has two tracks or languages on screen together, or a clock that starts again, as at "
        f"{example.seconds[0]:.1f} s: {example.text[:80]!r}. Save each as a file of its own, such as NAME.en.srt, "
        "and choose with --language"
    )


def _on_top(cues: Sequence[Cue], key: Callable[[Cue], Hashable]) -> set[int]:
    """The cues that are not of the most common kind, and are mostly shown together with those that are."""
    kinds = [key(cue) for cue in cues]
    if len(counts := Counter(kinds)) < 2:
        return set()
    usual = counts.most_common(1)[0][0]
    spans = [cue.seconds for cue, kind in zip(cues, kinds, strict=True) if kind == usual and cue.seconds]
    found = set()
    for at, (cue, kind) in enumerate(zip(cues, kinds, strict=True)):
        if kind != usual and cue.seconds:
            near = bisect.bisect(spans, cue.seconds)
            if sum(_shared(cue.seconds, span) for span in spans[max(near - 1, 0) : near + 5]) > _length(cue) / 2:
                found.add(at)
    return found


def _translated(cues: Sequence[Cue]) -> Cue | None:
    """An example, if most of what is on screen has two halves that are in two scripts, or end their sentences alike."""
    screens: list[list[Cue]] = []
    for cue in cues:
        if screens and _is_simultaneous(screens[-1][0], cue):
            screens[-1].append(cue)
        else:
            screens.append([cue])
    doubled = [(screen, halves) for screen in screens if (halves := _halves(screen))]
    if len(doubled) < max(2, 0.6 * len(screens)):
        return None
    pairs = [halves for _, halves in doubled]
    in_two_scripts = sum(_script(first) != _script(second) for first, second in pairs) >= MOST * len(pairs)
    ending = [(first, second) for first, second in pairs if ends_sentence(first) or ends_sentence(second)]
    ends_alike = sum(ends_sentence(first) and ends_sentence(second) for first, second in ending) >= MOST * len(ending)
    # Closed captions have a cue for each line too, but their second lines are in capitals or go on in lower case.
    are_cues = 2 * sum(len(screen) > 1 and b[0].isupper() and not b.isupper() for screen, (_, b) in doubled) >= len(
        pairs
    )
    # Two whole sentences may share a cue. But none begins in lower case after a full stop, where others have capitals.
    is_telling = any(second[0].islower() for _, second in ending) and any(second[0].isupper() for _, second in pairs)
    is_mixed = len(ending) >= 2 and any(not ends_sentence(a) and (a[0] + b[0]).isupper() for a, b in pairs)
    if in_two_scripts or (ends_alike and (are_cues or is_telling or is_mixed or len(ending) >= 4)):
        return replace(doubled[0][0][0], text="\n".join(pairs[0]))
    return None


def _halves(screen: Sequence[Cue]) -> tuple[str, str] | None:
    """None for the turns of a dialogue, and for a line of sounds."""
    lines = [cue.text for cue in screen] if len(screen) > 1 else screen[0].text.split("\n")
    if len(lines) < 2 or any(line[0] in "-‐–—>[(（［♪#" or line[-1] == ":" for line in lines):
        return None
    middle = next((at for at in range(1, len(lines)) if _script(lines[at]) != _script(lines[0])), len(lines) // 2)
    return " ".join(lines[:middle]), " ".join(lines[middle:])


def _is_simultaneous(first: Cue, second: Cue) -> bool:
    assert first.seconds and second.seconds
    return _shared(first.seconds, second.seconds) > 0.75 * max(_length(first), _length(second))


def _shared(first: tuple[float, float], second: tuple[float, float]) -> float:
    return max(min(first[1], second[1]) - max(first[0], second[0]), 0)


def _length(cue: Cue) -> float:
    return cue.seconds[1] - cue.seconds[0] if cue.seconds else 0


def _track(cue: Cue) -> str:
    return cue.track or "0"


def _script_of(cue: Cue) -> str:
    return _script(cue.text)


def _script(text: str) -> str:
    """That of most letters, where any other counts for more than the Latin ones of a name."""
    if text.isascii():
        return "LATIN"
    counts = Counter(filter(None, map(_letter_script, itertools.islice(text, 200))))
    return max(counts, key=lambda script: counts[script] * (1 if script == "LATIN" else 4), default="LATIN")


@functools.cache
def _letter_script(letter: str) -> str:
    if not letter.isalpha():
        return ""
    return "CJK" if is_unspaced(letter) else unicodedata.name(letter, "").partition(" ")[0]
