"""Tiers of ELAN files."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from pathlib import Path
from urllib.parse import unquote

import pympi

from sslsdata.corpus.captions.cues import Cue, in_time_order, timed_cue
from sslsdata.corpus.captions.text import join_lines
from sslsdata.errors import BadFileError
from sslsdata.messages import some_of
from sslsdata.records import SENTENCE_TIER, SIGN_TIER, grouped, normal_text


def read_tier(path: Path, tier: str) -> list[tuple[float, float, str]]:
    """Start and end in seconds of the video, and text, in time order. Raises BadFileError if one has no times."""
    cues = read_annotations(path, tier)
    if unaligned := next((cue for cue in cues if not cue.seconds), None):
        raise BadFileError(unaligned.problem or f"{path.name}: the annotation {unaligned.text!r} has no times")
    return [(*cue.seconds, cue.text) for cue in cues if cue.seconds]


def read_annotations(path: Path, tier: str | None, *, video: str = "", estimate: bool = False) -> list[Cue]:
    """The annotations of the tiers that match, or with no `tier` of the one that holds the sentences.

    Those that subdivide another have no times of their own. With `estimate` they share its time evenly, as in ELAN.
    """
    try:
        document = pympi.Elan.Eaf(str(path), suppress_version_warning=True)
        tiers = _annotations(document, _time_origin_milliseconds(document, path, video), path, estimate=estimate)
    except BadFileError:
        raise
    except Exception as error:  # pympi raises a bare Exception for bad XML, and others for missing parts.
        raise BadFileError(f"{path.name} is not a whole ELAN file ({error})") from None
    return in_time_order([cue for name in matching_tiers(tiers, tier, path.name) for cue in tiers[name]])


def matching_tiers(tiers: Mapping[str, Sequence[Cue]], wanted: str | None, file_name: str) -> list[str]:
    if wanted and wanted in tiers:
        return [wanted]
    pattern = (wanted or SENTENCE_TIER).casefold()
    if names := [name for name in tiers if name.casefold() == pattern or fnmatch.fnmatchcase(name.casefold(), pattern)]:
        return names
    filled = [name for name, cues in tiers.items() if any(cue.text for cue in cues)]
    if wanted is None and len(filled) <= 1 and [name.upper() for name in filled] != [SIGN_TIER]:
        return filled
    listed = some_of([repr(name) for name in filled], 40)
    raise BadFileError(
        f"{file_name} has no tier {wanted or SENTENCE_TIER!r}. Its tiers with text are: {listed or 'none'}. "
        "Choose with --tier, which takes a name or a pattern such as '*-translation'"
    )


def _time_origin_milliseconds(document: pympi.Elan.Eaf, path: Path, video: str) -> int:
    """ELAN's clock starts this far into a video that was synchronised with others."""
    origins: dict[str, set[int]] = defaultdict(set)
    for entry in document.media_descriptors:
        if not entry.get("MIME_TYPE", "").startswith("audio"):
            file_name = re.split(r"[/\\]", unquote(entry.get("MEDIA_URL") or entry.get("RELATIVE_MEDIA_URL", "")))[-1]
            origins[normal_text(Path(file_name).stem).casefold()].add(int(entry.get("TIME_ORIGIN") or 0))
    parts = normal_text(path.stem).casefold().split(".")
    names = [normal_text(video).casefold(), *(".".join(parts[:count]) for count in range(len(parts), 0, -1))]
    found = next((origins[name] for name in names if name in origins), None) or set().union(*origins.values())
    if len(found) > 1:
        raise BadFileError(
            f"{path.name} links videos with different offsets ({', '.join(origins)}), and it is not clear which is "
            f"{video or path.stem}. Link that video under its present name in ELAN"
        )
    return min(found, default=0)


def _annotations(document: pympi.Elan.Eaf, origin: int, path: Path, *, estimate: bool) -> dict[str, list[Cue]]:
    shares = {name: share for tier in document.tiers.values() for name, share in _shares(tier[1]).items()}

    def cue(name: str, value: str) -> Cue:
        text, first, last = join_lines(value.splitlines()), 0.0, 1.0
        # pympi's own walk to the timed parent fails where that parent's tier has a parent too.
        for _ in document.tiers:
            if name in shares:
                name, place, count = shares[name]
                first, last = (place + first) / count, (place + last) / count
        start, end = (document.timeslots[slot] for slot in document.tiers[document.annotations[name]][0][name][:2])
        if start is None or end is None:
            return Cue(text)
        if last - first < 1 and not estimate:
            return Cue(text, problem=f"{path.name}: {text!r} subdivides an annotation, and has no times of its own")
        start, end = ((origin + round(start + share * (end - start))) / 1000 for share in (first, last))
        return timed_cue(text, start, end, where=path.name)

    return {
        tier: [cue(name, entry[2]) for name, entry in aligned.items()]
        + [cue(name, entry[1]) for name, entry in referring.items()]
        for tier, (aligned, referring, *_) in document.tiers.items()
    }


def _shares(referring: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, int, int]]:
    """For each annotation of a dependent tier: its parent, its place among that one's children, and their number."""
    previous = {name: referring.keys() & {entry[2]} for name, entry in referring.items()}
    children = grouped((referring[name][0], name) for name in TopologicalSorter(previous).static_order())
    return {name: (parent, at, len(names)) for parent, names in children.items() for at, name in enumerate(names)}
