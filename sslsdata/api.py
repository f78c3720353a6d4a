"""The Python API, with `exports.dataset`. Each function runs the command of its name. Import them from `sslsdata`."""

import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from sslsdata.commands import load_command
from sslsdata.errors import Cause, SslsdataError, UsageError
from sslsdata.exports.options import Filters
from sslsdata.exports.selection import Part, require_fresh_pairs, select
from sslsdata.messages import Outcome, some_of
from sslsdata.options import by_name, with_keywords
from sslsdata.records import Span
from sslsdata.runner.workers import Workers
from sslsdata.scorers.scores import scores_name
from sslsdata.store.pairs import pairs_path
from sslsdata.store.parquet import open_table
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import describe_rejections, read_left_out, read_rejected
from sslsdata.store.workspace import Workspace

Place = str | os.PathLike[str]
Size = str | int | tuple[int, int]


def _run(command: str, workspace: Place, options: Mapping[str, Any], **arguments: Any) -> Outcome:
    module = load_command(command)
    return module.prepare(by_name(options, *module.OPTIONS) | arguments).carry_out(Workspace.at(workspace))


def _failures(workspace: Place) -> str:
    stages = read_rejected(Workspace.at(workspace)).values()
    return "\n".join(describe_rejections([row for rows in stages for row in rows if row.failed]))


@with_keywords(*load_command("segment-corpus").OPTIONS)
def cut_video(video: Place | None = None, workspace: Place = "work", **options: Any) -> pd.DataFrame:
    """Cuts one captioned video, a folder of them, or the workspace's corpus, as `sslsdata segment-corpus` does.

    Each single video is added to those before it. Returns all pairs of the workspace, as `load_pairs` does.
    Raises SslsdataError if nothing could be cut, and warns if only a part could.
    """
    outcome = _run("segment-corpus", workspace, options, videos=video)
    pairs = _table(Workspace.at(workspace))
    if outcome.failures and pairs.empty:
        raise SslsdataError(f"Nothing could be cut.\n{_failures(workspace)}")
    if outcome.failures:
        warnings.warn(f"Some of it could not be cut.\n{_failures(workspace)}", stacklevel=2)
    if gone := {row.video for row in read_left_out(Workspace.at(workspace)) if row.code == Cause.GONE}:
        warnings.warn(
            f"{Cause.GONE.heading}, with its pairs: {some_of(sorted(gone))}. {Cause.GONE.remedy}", stacklevel=2
        )
    return pairs


@with_keywords(*load_command("build-benchmark").OPTIONS)
def build_benchmark(corpus: str, root: Place, workspace: Place = "work", **options: Any) -> None:
    """Reads a published corpus, such as "phoenix", as `sslsdata build-benchmark` does. Warns of what it could not."""
    if _run("build-benchmark", workspace, options, corpus=corpus, root=root).failures:
        warnings.warn(f"Some of it could not be read.\n{_failures(workspace)}", stacklevel=2)


@with_keywords(*load_command("export").OPTIONS)
def export(format: str, out: Place, workspace: Place = "work", *, size: Size | None = None, **options: Any) -> Path:
    """Writes the pairs to the folder `out`, as `sslsdata export` does, and returns its absolute path.

    Raises SslsdataError if nothing could be written, and warns if only a part could.
    """
    size = "x".join(map(str, size)) if isinstance(size, tuple | list) else size and str(size)
    if (outcome := _run("export", workspace, options, format=format, out=out, size=size)).failures:
        warnings.warn("\n".join(outcome.lines), stacklevel=2)
    return Path(out).expanduser().resolve()


@with_keywords(*load_command("evaluate").OPTIONS)
def evaluate(workspace: Place = "work", **options: Any) -> dict[str, Any]:
    """Scores the pairs against true times or a reviewed sample. Returns what `sslsdata evaluate --json` prints."""
    return json.loads(_run("evaluate", workspace, options, json=True).lines[-1])


@with_keywords(Filters)
def load_pairs(workspace: Place = "work", **options: Any) -> pd.DataFrame:
    """The rows of pairs.parquet that pass the filters of `sslsdata export`, with `clip` as an absolute path.

    With `split`, what repeats the footage of dev or test is left out of train. It warns if the captions, videos or
    corrections have changed since the cut.
    """
    filters = Filters.of({"keep_duplicates": True} | by_name(options, Filters))
    (found := Workspace.at(workspace)).require()
    part, table = Part.of(found), _table(found)
    try:
        require_fresh_pairs(part)
    except UsageError as error:
        warnings.warn(str(error), stacklevel=2)
    select([part], filters, Workers())
    splits = {item.pair.id: item.pair.split for item in part.items}
    return table.assign(split=table["id"].map(splits)).dropna(subset="split").reset_index(drop=True)


def load_sentences(workspace: Place = "work") -> pd.DataFrame:
    """Return the sentences that a cut places, in the order that the rows of `--scores` must follow.

    `name` is that of the video's .npz file, and `row` counts within it. The steps of the arrays must divide the
    stretch of `video` from `start` to `end`, in seconds.
    """
    (found := Workspace.at(workspace)).require()
    rows = [
        (scores_name(piece), row, text, piece.video, *piece.seconds_of(Span(0, piece.frames)))
        for piece in read_pieces(found)
        for row, text in enumerate(piece.texts)
    ]
    return pd.DataFrame(rows, columns=["name", "row", "text", "video", "start", "end"])


def _table(found: Workspace) -> pd.DataFrame:
    with open_table(pairs_path(found)) as file:
        table = file.read().to_pandas()
    return table.assign(clip=table["clip"].map(lambda clip: f"{found.root}{os.sep}{clip}", na_action="ignore"))
