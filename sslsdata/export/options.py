"""The options of `export`."""

from dataclasses import MISSING, dataclass
from pathlib import Path

from sslsdata.errors import UsageError
from sslsdata.export.formats.table import FORMATS
from sslsdata.export.selection import Filters
from sslsdata.options import option
from sslsdata.video.size import check_size


@dataclass(frozen=True, kw_only=True)
class SourceOptions(Filters):
    """Which pairs are gathered, and from where. `probe-translation` takes these too."""

    add: tuple[Path, ...] = option(
        (), "Put this workspace's pairs into train. It may be repeated.", metavar="WORKSPACE"
    )
    true_times: bool | None = option(
        None, "Take the corpus's labels where it has any, in place of the cut.  [default: with --add]"
    )

    @property
    def for_trainer(self) -> bool:
        return True

    @property
    def uses_true_times(self) -> bool:
        return bool(self.add) if self.true_times is None else self.true_times


@dataclass(frozen=True, kw_only=True)
class ExportOptions(SourceOptions):
    format: str = option(MISSING, choices=FORMATS, argument=True, metavar="FORMAT")
    out: Path = option(MISSING, argument=True)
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
        if self.add and self.splits and "train" not in self.splits:
            raise UsageError("--add puts pairs into train alone, which --split leaves out.")
        if self.add and not self.for_trainer:
            raise UsageError(f"--add does not apply to {self.format}, whose files belong to one workspace's videos.")
        if self.true_times and (self.tokens or not self.for_trainer):
            raise UsageError("--true-times is for trainers, and cannot go with --tokens, which follow the cut.")
        check_size(self.size, no_clips=self.clips is False, must_be_even=FORMATS[self.format].media == "clips")

    @property
    def for_trainer(self) -> bool:
        return FORMATS[self.format].for_trainers

    @property
    def uses_true_times(self) -> bool:
        return super().uses_true_times and not self.tokens

    @property
    def needs_text(self) -> bool:
        return FORMATS[self.format].needs_text and not self.keep_empty
