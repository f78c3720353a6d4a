"""Cut long, captioned sign-language videos into video-sentence pairs."""

from importlib import import_module
from typing import Any

# Each is imported when it is first used, so that neither --help nor a worker waits for pandas or torch.
# Editors read __init__.pyi, which scripts/write_stub.py makes from these.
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
