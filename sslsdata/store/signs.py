"""signs.parquet and tokens/. Both count only while the pairs and the features are those that they were made from."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sslsdata.errors import UsageError
from sslsdata.records import FRAMES_PER_SECOND, Span, to_frames
from sslsdata.store.cache import Cache
from sslsdata.store.keys import key_of
from sslsdata.store.pairs import has_pairs, pairs_path, read_provenance
from sslsdata.store.parquet import DamagedTableError, metadata_of, open_table, write_table
from sslsdata.store.workspace import Workspace

_FILE = "signs.parquet"
_SCHEMA = pa.schema({"pair_id": pa.string(), "start": pa.float64(), "end": pa.float64(), "fallback": pa.bool_()})


@dataclass(frozen=True, slots=True)
class Segments:
    """One pair's: the edges in frames of its video, and for each segment whether no sign was found in it."""

    edges: np.ndarray
    fallback: np.ndarray


def tokens_folder(workspace: Workspace) -> Path:
    return workspace.root / "tokens"


def forget_signs(workspace: Workspace) -> None:
    """Call it before the tokens change, so that a stopped run leaves nothing that looks current."""
    write_sign_plots(workspace, {})
    (workspace.root / _FILE).unlink(missing_ok=True)


def write_signs(workspace: Workspace, signs: Mapping[str, Segments], source: str) -> None:
    """Call it once the tokens are written: it is what makes them count. `source` is for people to read."""
    columns = [
        [name for name, own in signs.items() for _ in own.fallback],
        np.concatenate([[], *(own.edges[:-1] for own in signs.values())]) / FRAMES_PER_SECOND,
        np.concatenate([[], *(own.edges[1:] for own in signs.values())]) / FRAMES_PER_SECOND,
        np.concatenate([[], *(own.fallback for own in signs.values())]).astype(bool),
    ]
    metadata = {"source": source, "made_from": _made_from(workspace)}
    write_table(workspace.root / _FILE, pa.table(columns, schema=_SCHEMA), metadata)


def has_signs(workspace: Workspace) -> bool:
    return (workspace.root / _FILE).is_file()


def current_source(workspace: Workspace) -> str | None:
    """Where the tags came from, or None if there are no signs or they are stale or damaged."""
    if has_signs(workspace) and has_pairs(workspace):
        made_from = _made_from(workspace)
        with suppress(DamagedTableError), open_table(workspace.root / _FILE) as file:
            return metadata_of(file)["source"] if metadata_of(file)["made_from"] == made_from else None
    return None


def require_current_source(workspace: Workspace) -> str:
    if source := current_source(workspace):
        return source
    if has_signs(workspace):
        raise UsageError(
            "The pairs or the features have changed since the tokens were made, or signs.parquet is damaged. "
            f"Run {workspace.command('tokenize-signs')}."
        )
    raise UsageError(f"The workspace has no sign tokens. Run {workspace.command('tokenize-signs')} first.")


def read_signs(workspace: Workspace, pair_ids: Iterable[str]) -> dict[str, Segments]:
    """Those of the pairs that have any. Check first that they are current."""
    with open_table(workspace.root / _FILE) as file:
        ids, starts, ends, fallback = (column.to_numpy() for column in file.read().columns)
    frames, wanted = np.rint(starts * FRAMES_PER_SECOND).astype(np.int32), set(pair_ids)
    return {
        ids[first]: Segments(np.append(frames[first:last], to_frames(ends[last - 1])), fallback[first:last])
        for first, last in pairwise([0, *np.flatnonzero(ids[1:] != ids[:-1]) + 1, len(ids)])
        if first < last and ids[first] in wanted
    }


def write_sign_plots(workspace: Workspace, plots: Mapping[str, Any]) -> None:
    Cache(workspace, "report").write("signs", plots)


def read_sign_plots(workspace: Workspace) -> dict[str, Any] | None:
    """What the report shows of the signs, with their `source`, if they are current."""
    source, plots = current_source(workspace), Cache(workspace, "report").read("signs")
    return plots | {"source": source} if source and plots else None


def _made_from(workspace: Workspace) -> str:
    with open_table(pairs_path(workspace)) as file:
        spans = file.read(["id", "start", "end"]).to_pydict()
    return key_of("signs", read_provenance(workspace).corpus_key, spans, workspace.record.features)


def spans_of(edges: np.ndarray) -> list[Span]:
    return [Span(start, end) for start, end in pairwise(edges.tolist())]
