"""The file that report.html saves. Its format is in docs/review.md."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import msgspec

from sslsdata.corrections.decision import Correction
from sslsdata.corrections.reading import Reading, saved_at
from sslsdata.corrections.transcripts import Context
from sslsdata.errors import BadFileError
from sslsdata.records import MAX_SENTENCES_PER_VIDEO, MAX_VIDEO_HOURS, normal_text

_FORMAT_VERSION = 1


class OtherJsonError(BadFileError):
    """Sound JSON that something else wrote, which is no fault in a folder."""


class _Decision(msgspec.Struct, forbid_unknown_fields=True):
    video: str
    text: str
    verdict: Literal["accepted", "moved", "rejected", "withdrawn", "undone"]
    start: float | None = None
    end: float | None = None
    decided: str | None = None
    id: str | None = None
    context: Context | None = None
    recording: str | None = None
    duration: float | None = None
    reviewer: str | None = None
    replaces: tuple[str, ...] = ()


def read_review_file(path: Path) -> Reading:
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BadFileError(f"it is not JSON ({error}). Give a file saved from report.html, or an .eaf file") from None
    if not isinstance(document, dict) or document.get("sslsdata") != "review":
        raise OtherJsonError('it is JSON, but not a file saved from report.html, which begins {"sslsdata": "review"')
    if (version := document.get("format_version")) != _FORMAT_VERSION:
        raise BadFileError(f"it has format version {version!r}, and this release reads version {_FORMAT_VERSION}")
    if not isinstance(entries := document.get("decisions"), list):
        raise BadFileError('it has no list of "decisions"')
    sample, reviewer = document.get("sample"), document.get("reviewer")
    if not (isinstance(sample, str | None) and isinstance(reviewer, str | None)):
        raise BadFileError('its "sample" and its "reviewer" must be text, or null')
    reading, saved = Reading(is_from_page="sample" in document), saved_at(path)
    for number, entry in enumerate(entries, 1):
        try:
            decision = msgspec.convert(entry, _Decision)
            decision.reviewer = normal_text(decision.reviewer or reviewer or "") or None
            reading.corrections.append(_correction(decision, saved, sample))
        except (ValueError, OverflowError, msgspec.ValidationError) as error:
            reading.problems.append(f"decision {number}: {error}")
    return reading


def _correction(decision: _Decision, saved: datetime, sample: str | None) -> Correction:
    context = decision.context
    if context and not 0 <= context.occurrence < context.occurrences <= MAX_SENTENCES_PER_VIDEO:
        raise ValueError(f"its context says occurrence {context.occurrence} of {context.occurrences}, counted from 0")
    if decision.duration is not None and not 0 < decision.duration <= MAX_VIDEO_HOURS * 3600:
        raise ValueError(f"its duration is {decision.duration:g}, but must be the video's length in seconds")
    # JSON can spell half of a character, which no table can hold.
    msgspec.json.encode([decision, sample])
    values: dict[str, Any] = msgspec.structs.asdict(decision)
    values.update(decided=_time(decision.decided) if decision.decided else saved, sample=sample)
    values.update(replaces=tuple(map(_time, decision.replaces)))
    if values["decided"] > datetime.now(UTC):
        values.update(decided=saved, claimed=values["decided"])
    if decision.verdict not in ("accepted", "moved"):
        values.update(start=None, end=None)
    return Correction(**values)


def _time(text: str) -> datetime:
    """To the millisecond, as the log holds it."""
    time = datetime.fromisoformat(text).astimezone(UTC)
    return time.replace(microsecond=time.microsecond // 1000 * 1000)
