"""All that says what a corpus is. The workspace remembers it."""

from dataclasses import MISSING, dataclass, replace
from pathlib import Path
from typing import Any

from sslsdata.corpora.folder.options import CaptionOptions
from sslsdata.corpora.table import CORPORA
from sslsdata.options import option
from sslsdata.records import Box


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(CaptionOptions):
    """Those that `segment-corpus` takes too."""

    crop: str | None = option(
        None, "Find the signer, or give a box in fractions of the picture.", metavar="auto|none|X,Y,W,H"
    )

    def check(self) -> None:
        super().check()
        self.box()

    def box(self) -> Box | None:
        if not self.crop or self.crop in ("auto", "none"):
            return None
        from sslsdata.video.crop import parse_box

        return parse_box(self.crop)


@dataclass(frozen=True, kw_only=True)
class BuildOptions(ReadingOptions):
    corpus: str = option(MISSING, choices=CORPORA, argument=True)
    root: Path = option(Path(), argument=True)
    labelled: bool = option(False, "Caption times are the true times of the signing.")
    labels: str = option("vba:0.2", "Boundary labels: sba, fba:K or vba:BETA.", metavar="SCHEME")
    grouping: str = option("run", "Which clips form a piece.", choices=("run", "date", "broadcast", "paper"))
    splits: str = option("hash", "How to split the corpus.", choices=("hash", "official"))
    max_seconds: float = option(120.0, "The longest piece.", least=1)
    features: Path | None = option(None, "A folder of .npy or .pose files to take in place of video.")
    feature_rate: float = option(25.0, "Frames a second of the features' video.", least=0.001)
    feature_stride: int = option(1, "Frames from one row of features to the next.", least=1)
    feature_window: int = option(1, "Frames that each row of features saw.", least=1)
    plain_poses: bool | None = option(
        None,
        "Take every point of a .pose file, and do not normalise by the shoulders.  [default: as the workspace has]",
        keyed=False,
    )

    def check(self) -> None:
        from sslsdata.segmentation.labels import LabelScheme

        super().check()
        LabelScheme.parse(self.labels)

    def absolute(self) -> "BuildOptions":
        paths: dict[str, Any] = {name: _absolute(path) for name, path in self.paths().items()}
        if self.speech_model and (folder := Path(self.speech_model).expanduser()).is_dir():
            paths["speech_model"] = str(folder.resolve())
        return replace(self, **paths)


def _absolute(path: Path) -> Path:
    # A linked video keeps its own name and the captions beside the link.
    return path.parent.resolve() / path.name if path.is_file() else path.resolve()
