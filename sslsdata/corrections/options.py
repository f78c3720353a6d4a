"""The options of `import-corrections`."""

from dataclasses import dataclass
from pathlib import Path

from sslsdata.errors import UsageError
from sslsdata.options import Options, option
from sslsdata.records import SENTENCE_TIER


@dataclass(frozen=True, kw_only=True)
class CorrectionOptions(Options):
    path: Path | None = option(None, argument=True)
    accept_unchanged: bool = option(False, "ELAN: also fix the annotations that were left as exported.")
    tier: str = option(SENTENCE_TIER, "ELAN: the tier that holds the sentences.")
    reviewer: str | None = option(None, "Who decided, for files that do not say.", metavar="NAME")
    take_back: tuple[str, ...] = option(
        (),
        "Set aside the corrections of a pair, of a video, or from an imported file or folder.",
        metavar="ID|VIDEO|FILE",
    )
    same_times: tuple[str, ...] = option(
        (), "Apply the corrections of a replaced video to its new file.", metavar="VIDEO"
    )

    def check(self) -> None:
        if not (self.path or self.take_back or self.same_times):
            raise UsageError("Give PATH: a file saved from report.html, an ELAN file, or a folder of them.")
