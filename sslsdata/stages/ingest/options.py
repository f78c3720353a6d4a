"""All that says what a corpus is. The workspace remembers it."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal

from sslsdata.errors import UsageError

_FOLDER = ("folder",)
_ONLY_FOR = {
    **dict.fromkeys(("captions", "language", "caption_format", "tier", "encoding"), _FOLDER),
    **dict.fromkeys(("keep_cues", "labelled", "uncaptioned"), _FOLDER),
    "grouping": ("phoenix",),
    "splits": ("phoenix", "how2sign", "openasl"),
    "max_seconds": ("how2sign", "openasl"),
}


@dataclass(frozen=True)
class BuildOptions:
    """The fields are the options of `build-benchmark`, and the keys of a pipeline's `[build-benchmark]` table."""

    corpus: Literal["phoenix", "how2sign", "openasl", "folder"]
    root: Path = Path()
    captions: Path | None = None
    language: str | None = None
    caption_format: str | None = None
    tier: str | None = None
    encoding: str | None = None
    keep_cues: bool = False
    labelled: bool = False
    uncaptioned: bool = False
    crop: str | None = None
    features: Path | None = None
    feature_rate: float = 25.0
    feature_stride: int = 1
    feature_window: int = 1
    grouping: str = "run"
    splits: str = "hash"
    max_seconds: float = 120.0
    labels: str = "vba:0.2"

    def checked(self) -> "BuildOptions":
        """With absolute paths. An option that this corpus would ignore is an error."""
        for field in fields(self):
            if self.corpus not in _ONLY_FOR.get(field.name, self.corpus) and getattr(self, field.name) != field.default:
                option, corpora = field.name.replace("_", "-"), ", ".join(_ONLY_FOR[field.name])
                raise UsageError(f"--{option} does not apply to {self.corpus}. It is for: {corpora}.")
        return replace(
            self,
            root=_absolute(self.root),
            captions=self.captions and _absolute(self.captions),
            features=self.features and _absolute(self.features),
        )


def _absolute(path: Path) -> Path:
    # A linked video keeps its own name and the captions beside the link.
    return path.parent.resolve() / path.name if path.is_file() else path.resolve()
