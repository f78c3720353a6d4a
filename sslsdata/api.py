"""The Python API, with `export.dataset`. Import its names from `sslsdata`."""

import warnings
from dataclasses import fields
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import pandas as pd

from sslsdata.errors import SslsdataError, UsageError
from sslsdata.export.selection import Filters, select_pairs
from sslsdata.pipeline.build import corpus_to_cut
from sslsdata.pipeline.segment import checkpoint_to_use, segment_corpus
from sslsdata.runner.workers import Workers, count_gpus
from sslsdata.stages.ingest.options import BuildOptions
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.store.options import from_table
from sslsdata.store.pairs import pairs_path, read_pairs
from sslsdata.store.parquet import open_table
from sslsdata.store.rejected import describe_rejections, read_rejected
from sslsdata.store.workspace import Workspace


def cut_video(video: str | PathLike[str], workspace: str | PathLike[str] = "work", **options: Any) -> pd.DataFrame:
    """Cuts one captioned video, or a folder of them, as `sslsdata segment-corpus` does. Gives `load_pairs`.

    `options` are those of the command, such as `captions`, `checkpoint`, `crop`, `min_confidence` or `clips=False`.
    Raises SslsdataError if nothing could be cut, and warns if only a part could.
    """
    given = {name: fspath(value) if isinstance(value, PathLike) else value for name, value in options.items()}
    cutting = [field.name for field in fields(SegmentOptions)]
    reading = [field.name for field in fields(BuildOptions) if field.name not in ("corpus", "root")]
    if unknown := sorted(given.keys() - {*cutting, *reading}):
        raise UsageError(f"cut_video has no option {unknown[0]!r}. Its options are: {', '.join(cutting + reading)}.")
    cut = from_table(SegmentOptions, {name: given.pop(name) for name in cutting if name in given}, "cut_video")
    typed = from_table(BuildOptions, {"corpus": "folder", **given}, "cut_video")
    with Workspace.at(Path(workspace)).locked(create=True) as held:
        corpus = corpus_to_cut(held, Path(video).expanduser(), {name: getattr(typed, name) for name in given})
        gpus = count_gpus(None) if checkpoint_to_use(held, cut) else 0
        outcome = segment_corpus(held, corpus, cut, Workers(gpus=gpus))
        pairs = load_pairs(workspace)
        failed = [row for rows in read_rejected(held).values() for row in rows if row.failed]
    if outcome.failures:
        reasons = "\n".join(describe_rejections(failed))
        if pairs.empty:
            raise SslsdataError(f"Nothing could be cut.\n{reasons}")
        warnings.warn(f"Some of it could not be cut.\n{reasons}", stacklevel=2)
    return pairs


def load_pairs(
    workspace: str | PathLike[str] = "work",
    *,
    split: str | None = None,
    min_confidence: float | None = None,
    min_seconds: float | None = None,
    max_seconds: float | None = None,
) -> pd.DataFrame:
    """The rows of pairs.parquet that pass the filters, with `clip` as an absolute path."""
    filters = Filters(min_confidence, min_seconds, max_seconds, (split,) if split else ())
    found = Workspace.at(Path(workspace))
    found.require()
    with open_table(pairs_path(found)) as file:
        table = file.read().to_pandas()
    if filters.describe():
        kept, _ = select_pairs(read_pairs(found), filters)
        table = table[table["id"].isin([pair.id for pair in kept])].reset_index(drop=True)
    return table.assign(clip=table["clip"].map(lambda clip: str(found.root / clip), na_action="ignore"))
