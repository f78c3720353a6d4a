"""One person's decision about one sentence, as the log holds it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sslsdata.corrections.transcripts import Context
from sslsdata.records import Span

# "withdrawn" hands a sentence back to the decoder. "undone" cancels the decisions that it replaces, as if they had
# never been made. "unchanged" decides nothing: it notes an ELAN annotation that agreed with its pair, so that it is
# not taken for a correction once the pair has moved.
Verdict = Literal["accepted", "moved", "rejected", "withdrawn", "undone", "unchanged"]


@dataclass(frozen=True)
class Correction:
    """One decision. `recording` and `duration` describe the video as it was seen, and `source` names the file.

    `id` finds the sentence only where there is no `context`. `text` is None where only the id is known.
    `claimed` is the time that the file gave, if that lay in the future. `replaces` holds the stamps of the decisions
    on this sentence that the reviewer knew of. `sample` names the draw that this answers.
    """

    video: str
    text: str | None
    verdict: Verdict
    decided: datetime
    start: float | None = None
    end: float | None = None
    id: str | None = None
    context: Context | None = None
    recording: str | None = None
    duration: float | None = None
    source: str = ""
    taken_back: bool = False
    reviewer: str | None = None
    claimed: datetime | None = None
    replaces: tuple[datetime, ...] = ()
    sample: str | None = None

    @property
    def stamp(self) -> datetime:
        """The time by the reviewer's own clock, by which files and pages know this decision."""
        return self.claimed or self.decided

    @property
    def span(self) -> Span | None:
        return None if self.start is None or self.end is None else Span.from_seconds(self.start, self.end)

    @property
    def title(self) -> str:
        text = self.text and (self.text if len(self.text) <= 60 else self.text[:59] + "…")
        return f"{self.video}: {text!r}" if text else f"{self.video}: {self.id}"
