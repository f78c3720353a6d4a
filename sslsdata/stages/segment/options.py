"""How to cut. These hold for one run."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class SegmentOptions:
    """The fields are options of `segment-corpus`, and the keys of a pipeline's `[segment-corpus]` table.

    With no `checkpoint` the workspace's own is used, and with "none" the built-in scorer.
    """

    checkpoint: str | None = None
    visual_only: bool = False
    decoder: Literal["align", "segopt", "proportional", "cues"] = "align"
    placement: Literal["uncertainty", "peak", "centre", "widen"] = "uncertainty"
    adjust_count: bool = True
    min_confidence: float | None = None
    clips: bool = True

    @property
    def needs_evidence(self) -> bool:
        return self.decoder in ("align", "segopt")
