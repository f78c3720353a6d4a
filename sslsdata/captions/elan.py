"""Tiers of ELAN files."""

import fnmatch
from pathlib import Path
from urllib.parse import unquote

import pympi

from sslsdata.captions.cues import Cue, in_time_order, join_lines, timed_cue
from sslsdata.errors import BadFileError
from sslsdata.records import SENTENCE_TIER, SIGN_TIER


def read_tier(path: Path, tier: str) -> list[tuple[float, float, str]]:
    """Start and end in seconds of the video, and text, in time order. Annotations without text are included.

    `tier` is a name in any case, or a pattern such as `*-gloss`. Raises BadFileError, which lists the tiers,
    if none matches.
    """
    cues = read_annotations(path, tier)
    if unaligned := next((cue for cue in cues if not cue.seconds), None):
        raise BadFileError(unaligned.problem or f"{path.name}: the annotation {unaligned.text!r} has no times")
    return [(*cue.seconds, cue.text) for cue in cues if cue.seconds]


def read_annotations(path: Path, tier: str | None) -> list[Cue]:
    """The annotations of the tiers that match, or with no `tier` of the one that holds the sentences."""
    try:
        document = pympi.Elan.Eaf(str(path), suppress_version_warning=True)
        origin = _time_origin_milliseconds(document, path)
        tiers = {name: _annotations(document, name, origin, path) for name in document.tiers}
    except OSError as error:
        raise BadFileError(f"{path.name} cannot be read: {error.strerror}") from None
    except Exception as error:  # pympi raises a bare Exception for bad XML, and others for missing parts.
        raise BadFileError(f"{path.name} is not a whole ELAN file ({error})") from None
    return in_time_order([cue for name in _choose(tiers, tier, path) for cue in tiers[name]])


def _choose(tiers: dict[str, list[Cue]], wanted: str | None, path: Path) -> list[str]:
    if wanted in tiers:
        return [wanted]
    pattern = (wanted or SENTENCE_TIER).casefold()
    if names := [name for name in tiers if name.casefold() == pattern or fnmatch.fnmatchcase(name.casefold(), pattern)]:
        return names
    filled = [name for name, cues in tiers.items() if any(cue.text for cue in cues)]
    if wanted is None and len(filled) <= 1 and [name.upper() for name in filled] != [SIGN_TIER]:
        return filled
    listed = ", ".join(map(repr, filled[:40])) + (" and more" if len(filled) > 40 else "")
    raise BadFileError(
        f"{path.name} has no tier {wanted or SENTENCE_TIER!r}. Its tiers with text are: {listed or 'none'}. "
        "Choose with --tier, which takes a name or a pattern such as '*-translation'"
    )


def _time_origin_milliseconds(document: pympi.Elan.Eaf, path: Path) -> int:
    """ELAN's clock starts this far into a video that was synchronised with others."""
    media = document.media_descriptors
    own = [entry for entry in media if Path(unquote(entry.get("MEDIA_URL", ""))).stem == path.stem]
    videos = [entry for entry in own or media if not entry.get("MIME_TYPE", "").startswith("audio")]
    return int(videos[0].get("TIME_ORIGIN", 0)) if videos else 0


def _annotations(document: pympi.Elan.Eaf, tier: str, origin: int, path: Path) -> list[Cue]:
    aligned, referring = document.tiers[tier][:2]
    texts = {name: entry[2] for name, entry in aligned.items()} | {name: entry[1] for name, entry in referring.items()}
    cues = []
    for name, value in texts.items():
        # pympi's own walk to the timed parent fails where that parent's tier has a parent too.
        for _ in document.tiers:
            aligned, referring = document.tiers[document.annotations[name]][:2]
            if name in aligned:
                break
            name = referring[name][0]
        start, end = (document.timeslots[slot] for slot in aligned[name][:2])
        text = join_lines(value.splitlines())
        if start is None or end is None:
            cues.append(Cue(text))
        else:
            cues.append(timed_cue(text, (start + origin) / 1000, (end + origin) / 1000, where=path.name))
    return cues
