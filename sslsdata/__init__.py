"""Cut long, captioned sign-language videos into video-sentence pairs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sslsdata.api import build_benchmark as build_benchmark
    from sslsdata.api import cut_video as cut_video
    from sslsdata.api import evaluate as evaluate
    from sslsdata.api import export as export
    from sslsdata.api import load_pairs as load_pairs
    from sslsdata.api import load_sentences as load_sentences
    from sslsdata.arrays import align as align
    from sslsdata.errors import SslsdataError as SslsdataError
    from sslsdata.exports.dataset import PairDataset as PairDataset
    from sslsdata.exports.dataset import collate_pairs as collate_pairs

# Each is imported when it is first used, so that neither --help nor a worker waits for pandas or torch.
_MODULES = {
    "align": "arrays",
    **dict.fromkeys(("build_benchmark", "cut_video", "evaluate", "export", "load_pairs", "load_sentences"), "api"),
    "SslsdataError": "errors",
    "PairDataset": "exports.dataset",
    "collate_pairs": "exports.dataset",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sslsdata' has no attribute {name!r}")
    return getattr(import_module(f"sslsdata.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
