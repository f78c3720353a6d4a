"""Writes sslsdata/__init__.pyi, from which editors learn every keyword of the Python API.

Run it after adding or renaming an option: python scripts/write_stub.py
"""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import sslsdata

STUB = Path(sslsdata.__file__).with_suffix(".pyi")
HEAD = """\
# Written by scripts/write_stub.py from the commands' options.
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import pandas

from sslsdata.arrays import align as align
from sslsdata.errors import SslsdataError as SslsdataError
from sslsdata.exports import dataset
from sslsdata.exports.dataset import collate_pairs as collate_pairs

_Path = str | PathLike[str]
"""
FUNCTIONS = ("build_benchmark", "cut_video", "evaluate", "export", "load_pairs", "load_sentences")


def spelt(annotation):
    """What a caller may give for a value of this type."""
    text = inspect.formatannotation(annotation).replace("typing.", "")
    text = re.sub(r"str \| os\.PathLike\[str\]|pathlib\.(_local\.)?Path", "_Path", text)
    return re.sub(r"tuple\[(\w+), \.\.\.\]", r"\1 | Sequence[\1]", text)


def parameters(function):
    words = []
    for name, each in inspect.signature(function).parameters.items():
        if each.kind is each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        default = "" if each.default is each.empty else " = ..."
        words.append(name if name == "self" else f"{name}: {spelt(each.annotation)}{default}")
    return ", ".join(words)


def stub():
    lines = [HEAD]
    for function in (getattr(sslsdata, name) for name in FUNCTIONS):
        returns = inspect.formatannotation(function.__annotations__["return"])
        returns = re.sub(r"core\.frame\.|pathlib\.(_local\.)?|typing\.", "", returns)
        lines += [f"def {function.__name__}({parameters(function)}) -> {returns}:", f'    """{function.__doc__}"""']
    lines += ["class PairDataset(dataset.PairDataset):", f'    """{sslsdata.PairDataset.__doc__}"""']
    return "\n".join([*lines, f"    def __init__({parameters(sslsdata.PairDataset.__init__)}) -> None: ...\n"])


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8")
    subprocess.run([sys.executable, "-m", "ruff", "format", "-q", STUB], check=True)
