"""The file that report.html saves. Its format is in docs/review.md."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from sslsdata.corrections.log import Correction
from sslsdata.corrections.reading import Reading, saved_at
from sslsdata.corrections.transcripts import Context
from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import MAX_SENTENCES_PER_VIDEO, MAX_VIDEO_HOURS
from sslsdata.store.options import from_table

_FORMAT_VERSION = 1


class OtherJsonError(BadFileError):
    """Sound JSON that something else wrote, which is no fault in a folder."""


@dataclass(frozen=True)
class _Decision:
    video: str
    text: str
    verdict: Literal["accepted", "moved", "rejected", "withdrawn"]
    start: float | None = None
    end: float | None = None
    decided: str | None = None
    id: str | None = None
    context: Context | None = None
    recording: str | None = None
    duration: float | None = None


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
    reading, saved = Reading(), saved_at(path)
    for number, entry in enumerate(entries, 1):
        where = f"decision {number}"
        try:
            if not isinstance(entry, dict):
                raise ValueError(f"it is {entry!r}, but must be an object with a video, a text and a verdict")
            reading.corrections.append(_correction(from_table(_Decision, entry, where), saved))
        except UsageError as error:
            reading.problems.append(str(error))
        except (ValueError, OverflowError) as error:
            reading.problems.append(f"{where}: {error}")
    return reading


def _correction(decision: _Decision, saved: datetime) -> Correction:
    context = decision.context
    if context and not 0 <= context.occurrence < context.occurrences <= MAX_SENTENCES_PER_VIDEO:
        raise ValueError(f"its context says occurrence {context.occurrence} of {context.occurrences}, counted from 0")
    if decision.duration is not None and not 0 < decision.duration <= MAX_VIDEO_HOURS * 3600:
        raise ValueError(f"its duration is {decision.duration:g}, but must be the video's length in seconds")
    # JSON can spell half of a character, which no table can hold.
    json.dumps(decision, default=vars, ensure_ascii=False).encode()
    decided = datetime.fromisoformat(decision.decided).astimezone(UTC) if decision.decided else saved
    decided = saved if decided > datetime.now(UTC) else decided.replace(microsecond=decided.microsecond // 1000 * 1000)
    values: dict[str, Any] = {**vars(decision), "decided": decided}
    if decision.verdict not in ("accepted", "moved"):
        values.update(start=None, end=None)
    return Correction(**values)
