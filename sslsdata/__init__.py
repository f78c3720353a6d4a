"""Cut long, captioned sign-language videos into video-sentence pairs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sslsdata.api import cut_video as cut_video
    from sslsdata.api import load_pairs as load_pairs
    from sslsdata.errors import SslsdataError as SslsdataError
    from sslsdata.exports.dataset import PairDataset as PairDataset
    from sslsdata.exports.dataset import collate_pairs as collate_pairs

# Each is imported when it is first used, so that neither --help nor a worker waits for pandas or torch.
_MODULES = {
    "cut_video": "api",
    "load_pairs": "api",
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
