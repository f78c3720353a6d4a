"""What a workspace remembers, and its form in workspace.json."""

import filecmp
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from sslsdata.corpora.options import BuildOptions
from sslsdata.errors import UsageError
from sslsdata.records import FeatureSpec
from sslsdata.signs.options import TokenizeOptions
from sslsdata.stages.segment.options import SegmentOptions

RECORD_VERSION = 2
DEMO_FOLDER = "demo-corpus"
# A path within the workspace is stored with this in place of the workspace's own, so that the two move together.
_HERE = "./"


@dataclass(frozen=True)
class Record:
    """`benchmark` is the corpus as `build-benchmark` last read it, and `corpus` as any command did.

    `imported` are the features that came with it, and `features` the last that were made or imported. `text_model`
    and `checkpoint` are absolute paths or model hub ids. `cut` is how the pairs were cut, and `tokens` how they were
    divided into signs.
    """

    corpus: BuildOptions | None = None
    benchmark: BuildOptions | None = None
    imported: FeatureSpec | None = None
    features: FeatureSpec | None = None
    text_model: str | None = None
    checkpoint: str | None = None
    tagger: Path | None = None
    cut: SegmentOptions | None = None
    tokens: TokenizeOptions | None = None


def to_document(record: Record, root: Path) -> dict[str, Any]:
    def relative(text: str) -> str:
        return _HERE + Path(text).relative_to(root).as_posix() if Path(text).is_relative_to(root) else text

    stored = _with_texts(msgspec.to_builtins(record, enc_hook=str), relative)
    return {"sslsdata": "workspace", "format_version": RECORD_VERSION, **stored}


def from_document(document: dict[str, Any], root: Path) -> Record:
    """Raises ValueError for one that is damaged."""
    if document["format_version"] == 1:
        document = _from_version_1(document, root)
    absolute = _with_texts(document, lambda text: str(root / text) if text.startswith(_HERE) else text)
    try:
        return msgspec.convert(absolute, Record, dec_hook=lambda kind, value: kind(value))
    except (msgspec.ValidationError, UsageError) as error:
        raise ValueError(error) from None


def _from_version_1(document: dict[str, Any], root: Path) -> dict[str, Any]:
    """Version 1 has absolute paths, but for the tagger's. The workspace may have moved since they were written."""

    def own(text: str) -> str:
        old = Path(text)
        for depth in (3, 2):
            inner = Path(*old.parts[-depth:])
            new = root / inner
            if inner.parts[:1] in (("checkpoints",), (DEMO_FOLDER,)) and new.exists():
                is_same = not (old.is_absolute() and old.exists()) or filecmp.cmp(old, new, shallow=False)
                return str(new) if is_same else text
        return text

    return _with_texts(document, own)


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _with_texts(each, change) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_with_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
