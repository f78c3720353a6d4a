"""Which sources of evidence to use. No option here is keyed: a source makes its own keys."""

from dataclasses import dataclass
from pathlib import Path

from sslsdata.options import Options, option

NO_CHECKPOINT = "none"


@dataclass(frozen=True, kw_only=True)
class EvidenceOptions(Options):
    checkpoint: str | None = option(
        None, "A trained model.  [default: the workspace's, if any]", metavar="PATH|HUB_ID|none", keyed=False
    )
    poses: bool | None = option(
        None, "Also score the signer's hands and face. It is slow.  [default: if poses were imported]", keyed=False
    )
    spottings: Path | None = option(
        None, "Words that a spotter found: a table of video, time, word and probability.", metavar="TABLE", keyed=False
    )
    visual_only: bool = option(False, "Let the checkpoint score without reading the captions.", keyed=False)
