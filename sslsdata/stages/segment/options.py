"""How to cut. Those that are keyed are the decoder's: a source of evidence makes its own keys."""

from dataclasses import dataclass

from sslsdata.errors import UsageError
from sslsdata.evidence.options import NO_CHECKPOINT, EvidenceOptions
from sslsdata.options import option
from sslsdata.records import PLACEMENTS
from sslsdata.video.size import PictureSize, check_size, parse_size


@dataclass(frozen=True, kw_only=True)
class SegmentOptions(EvidenceOptions):
    decoder: str = option(
        "align",
        "The aligner, the paper's SegOpt, the blind baseline, or the cue times as they are.",
        choices=("align", "segopt", "proportional", "cues"),
    )
    placement: str = option("uncertainty", "segopt: where to cut within a run of boundary frames.", choices=PLACEMENTS)
    adjust_count: bool = option(True, "segopt: insert and remove boundaries.")
    ignore_cue_times: bool = option(False, "Cut as if the captions had no times.", keyed=False)
    relearn: bool = option(False, "Learn again from the corpus how far to trust the evidence.", keyed=False)
    min_confidence: float | None = option(
        None, "Reject pairs that are less sure than this.", least=0, most=1, metavar="P", keyed=False
    )
    clips: bool = option(True, "Write a clip for each pair, or give the times only.", keyed=False)
    size: str | None = option(
        None, "Scale clips to exactly WxH, or to this shorter side. Small is quicker.", metavar="WxH|SIDE", keyed=False
    )

    def check(self) -> None:
        check_size(self.size, no_clips=not self.clips)
        if self.min_confidence and self.decoder != "align":
            raise UsageError(
                f"--decoder {self.decoder} gives no confidence, so --min-confidence needs --decoder align."
            )
        if self.ignore_cue_times and self.decoder == "cues":
            raise UsageError("--decoder cues cuts at the times that --ignore-cue-times sets aside. Choose one.")
        if self.checkpoint not in (None, NO_CHECKPOINT) and not self.needs_evidence:
            raise UsageError(f"--decoder {self.decoder} uses no scores, so it cannot use --checkpoint.")
        if self.poses and not self.needs_evidence:
            raise UsageError(f"--decoder {self.decoder} uses no scores, so it cannot use --poses.")

    @property
    def needs_evidence(self) -> bool:
        return self.decoder in ("align", "segopt")

    @property
    def clip_size(self) -> PictureSize | None:
        return parse_size(self.size) if self.size else None
