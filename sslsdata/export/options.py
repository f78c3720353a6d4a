"""The options of `export`."""

from dataclasses import MISSING, dataclass
from pathlib import Path

from sslsdata.errors import UsageError
from sslsdata.export.formats.table import FORMATS
from sslsdata.export.selection import Filters
from sslsdata.options import option
from sslsdata.video.size import check_size


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Filters):
    format: str = option(MISSING, choices=FORMATS, argument=True, metavar="FORMAT")
    out: Path = option(MISSING, argument=True)
    official_splits: bool = option(False, "Split as the corpus's makers did, even within a video.")
    keep_empty: bool = option(False, "Keep pairs that have no text, in the formats that would leave them out.")
    size: str | None = option(None, "Scale pictures to exactly WxH, or to this shorter side.", metavar="WxH|SIDE")
    pictures: str | None = option(None, "The kind of file.  [default: jpeg]", choices=("jpeg", "png"))
    clips: bool | None = option(
        None, "Hold the clips, or join grouped clips into a video.  [default: if there is video]"
    )
    face: bool = option(True, "Hold the outlines of the face, eyes, brows and lips.")
    features: bool | None = option(None, "Hold features.  [default: if there are any]")
    tokens: bool = option(False, "Write the tokens of `tokenize-signs` in place of frame features.")
    overwrite: bool = option(False, "Replace an export of another format, selection or corpus.", keyed=False)

    def check(self) -> None:
        super().check()
        if self.tokens and self.features is not None:
            raise UsageError("--tokens takes the place of features, so it cannot go with --features or --no-features.")
        check_size(self.size, no_clips=self.clips is False, must_be_even=FORMATS[self.format].media == "clips")

    @property
    def needs_text(self) -> bool:
        return FORMATS[self.format].needs_text and not self.keep_empty
