"""The Python API, with `exports.dataset`. Import its names from `sslsdata`."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from sslsdata.commands.segment_corpus import cut_corpus
from sslsdata.corpus.options import ReadingOptions
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.exports.leaks import safe_pairs
from sslsdata.exports.parts import require_fresh_pairs
from sslsdata.exports.selection import Filters, select_pairs
from sslsdata.options import by_name
from sslsdata.runner.workers import WorkerOptions
from sslsdata.scorers.cuts import SegmentOptions
from sslsdata.store.pairs import pairs_path, read_pairs
from sslsdata.store.parquet import open_table
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import describe_rejections, read_rejected
from sslsdata.store.workspace import Workspace


def cut_video(video: str | PathLike[str], workspace: str | PathLike[str] = "work", **options: Any) -> pd.DataFrame:
    """Cuts one captioned video, or a folder of them, as `sslsdata segment-corpus` does. Gives `load_pairs`.

    `options` are those of the command, such as `captions`, `checkpoint`, `crop`, `min_confidence` or `clips=False`.
    Raises SslsdataError if nothing could be cut, and warns if only a part could.
    """
    given = by_name(options, SegmentOptions, ReadingOptions, WorkerOptions)
    cutting, workers = SegmentOptions.of(given), WorkerOptions.of(given).chosen()
    with Workspace.at(Path(workspace)).locked(create=True) as held:
        outcome = cut_corpus(held, Path(video), ReadingOptions.among(given), cutting, workers)
        pairs = _table(held, Filters())
        failed = [row for rows in read_rejected(held).values() for row in rows if row.failed]
    if outcome.failures:
        reasons = "\n".join(describe_rejections(failed))
        if pairs.empty:
            raise SslsdataError(f"Nothing could be cut.\n{reasons}")
        warnings.warn(f"Some of it could not be cut.\n{reasons}", stacklevel=2)
    return pairs


def load_pairs(workspace: str | PathLike[str] = "work", **filters: Any) -> pd.DataFrame:
    """The rows of pairs.parquet, with `clip` as an absolute path.

    `filters` are those of `sslsdata export`, such as `split`, `min_confidence`, `min_seconds` and `max_seconds`.
    It warns if the captions, videos or corrections have changed since the cut.
    """
    wanted = Filters.from_keywords(filters)
    found = Workspace.at(Path(workspace))
    found.require()
    table = _table(found, wanted)
    try:
        require_fresh_pairs(found, read_pieces(found), list(read_pairs(found)))
    except UsageError as error:
        warnings.warn(str(error), stacklevel=2)
    return table


def _table(found: Workspace, wanted: Filters) -> pd.DataFrame:
    with open_table(pairs_path(found)) as file:
        table = file.read().to_pandas()
    if wanted != Filters():
        safe, _ = safe_pairs(found, list(read_pairs(found)), read_pieces(found), wanted, for_trainer=False)
        splits = {pair.id: pair.split for pair in select_pairs(safe, wanted)[0]}
        table = table[table["id"].isin(splits)].reset_index(drop=True)
        table = table.assign(split=table["id"].map(splits))
    return table.assign(clip=table["clip"].map(lambda clip: str(found.root / clip), na_action="ignore"))
