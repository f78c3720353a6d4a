"""A tiny corpus whose pictures and feature rows show their own frame number, and whose text is hard to write."""

from dataclasses import replace

import numpy as np

from sslsdata.records import SPLITS, to_frames
from sslsdata.store.pairs import read_pairs, read_provenance, write_pairs
from sslsdata.store.workspace import Workspace
from tests.running import add_video, cut, rows, sslsdata, write_splits

FRAMES = 60
# The number of each video's first picture.
FIRST = {"srf.2020-03-13": 0, "train station": 100, "day/手話 & co": 200}
TEXTS = [
    '"Unclosed, and a\ttab',
    "None",
    "Two\n\nlines",
    "<script>alert(1)</script> & <i>co</i> &amp;",
    "From 00:00:01,000 --> 00:00:02.000 on",
    r"{\an8}C:\new\Name",
    "=SUM(A1)",
    "2020-03-13",
    "手話 und Böen",
]


def build_workspace(folder):
    for name, first in FIRST.items():
        add_video(folder / "videos", name, frames=FRAMES, first=first)
        path = folder / "features" / f"{name}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.arange(first, first + FRAMES, dtype=np.float16)[:, None].repeat(1024, axis=1))
    work = folder / "work"
    options = (
        "--features",
        folder / "features",
        "--splits",
        write_splits(folder, dict(zip(FIRST, SPLITS, strict=True))),
    )
    sslsdata("build-benchmark", "folder", folder / "videos", *options, "-w", work, "--workers", 1)
    cut(None, work, "--decoder", "proportional")
    change_pairs(work, text=TEXTS, confidence=[number / 10 for number in range(1, 10)])
    return work


def change_pairs(work, **columns):
    workspace = Workspace.at(work)
    pairs = [
        replace(pair, **{name: values[number] for name, values in columns.items()})
        for number, pair in enumerate(read_pairs(workspace))
    ]
    write_pairs(workspace, pairs, read_provenance(workspace))


def export(kind, out, work, *options, status=0):
    return sslsdata("export", kind, out, "-w", work, "--workers", 1, *options, status=status)


def numbers_of(pair):
    first = FIRST[pair["video"]]
    return list(range(first + to_frames(pair["start"]), first + to_frames(pair["end"])))


def expected(work):
    """By id, what every export must give back: the split, the text and the frames."""
    return {pair["id"]: (pair["split"], pair["text"], numbers_of(pair)) for pair in rows(work)}


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
