"""rejected.parquet: all that was left out, and why. Each stage replaces its own rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict

import pyarrow as pa

from sslsdata.errors import Cause
from sslsdata.messages import counted, first_of
from sslsdata.records import Piece, Rejection, grouped
from sslsdata.store.parquet import DamagedTableError, read_rows, schema_of, write_rows
from sslsdata.store.workspace import Workspace

# Tables without a `code` column told these causes by their wording.
_UNCODED = {
    "gone since an earlier run": Cause.GONE,
    "rejected in review": Cause.IN_REVIEW,
    "--exclude": Cause.EXCLUDED,
    "--min-confidence": Cause.LOW_CONFIDENCE,
}

# The failures of these cost no pair.
LATER_STAGES = ("extract-features", "tokenize-signs")

_KINDS_SHOWN = 8


def read_rejected(workspace: Workspace) -> dict[str, list[Rejection]]:
    """By the command that left them out."""
    path = workspace.root / "rejected.parquet"
    stages: dict[str, list[Rejection]] = {}
    for row in read_rows(path) if path.is_file() else []:
        code = row.pop("code", None) or next((_UNCODED[each] for each in _UNCODED if each in row["reason"]), None)
        stages.setdefault(row.pop("stage"), []).append(Rejection(**row, code=Cause(code or Cause.BAD_FILE)))
    return stages


def read_left_out(workspace: Workspace) -> list[Rejection]:
    """The sentences and files that gave no pair."""
    return [row for stage, rows in read_rejected(workspace).items() if stage not in LATER_STAGES for row in rows]


def surviving_rejected(workspace: Workspace) -> dict[str, list[Rejection]]:
    """Nothing if the table is damaged. It is for a stage that is about to write its rows again."""
    try:
        return read_rejected(workspace)
    except DamagedTableError:
        return {}


def write_rejected(workspace: Workspace, stage: str, rejections: Iterable[Rejection]) -> None:
    stages = surviving_rejected(workspace) | {stage: list(rejections)}
    rows = (asdict(rejection) | {"stage": name} for name, rows in stages.items() for rejection in rows)
    write_rows(workspace.root / "rejected.parquet", rows, schema_of(Rejection, stage=pa.string()))


def reject_piece(piece: Piece, reason: str, code: Cause, *, failed: bool = True) -> list[Rejection]:
    texts: Sequence[str | None] = piece.texts or [None]
    return [Rejection(piece.video, text, reason, failed, code) for text in texts]


def group_rejections(rejections: Iterable[Rejection], kind_of: Callable[[Rejection], str]) -> list[list[Rejection]]:
    """By kind: failures first, and then the most common."""
    kinds = grouped(((row.failed, kind_of(row)), row) for row in rejections)
    return sorted(kinds.values(), key=lambda rows: (not rows[0].failed, -len(rows)))


def _kind_of(video: str, reason: str) -> str:
    """Without names, numbers and quotations. A video may be named by any word, so only a name's places are searched."""
    for name in (video, video.rpartition("/")[2]):
        for shape in (f"{name}.", f"named {name} ", f"'{name}'") if name else ():
            reason = reason.replace(shape, "_ " if shape.endswith(" ") else "_")
        reason = reason.removesuffix(f" for {name}")
    return " ".join(re.sub(r"""(?<!\w)(['"]).*?\1(?!\w)|\S*([\d/_]|\.\w)\S*""", "", reason).split())


def describe_rejections(rejections: Sequence[Rejection]) -> list[str]:
    """A few lines for the end of a run."""
    ranked, lines = group_rejections(rejections, lambda row: _kind_of(row.video, row.reason)), []
    for rows in ranked[:_KINDS_SHOWN]:
        videos, sentences = first_of(row.video for row in rows), sum(row.text is not None for row in rows)
        count = f" ({counted(sentences, 'sentence')})" if sentences else ""
        example = "for example, " if any(row.reason != rows[0].reason for row in rows) else ""
        lines.append(f"  {'Failed' if rows[0].failed else 'Left out'}: {videos}{count}: {example}{rows[0].reason}")
    if len(ranked) > _KINDS_SHOWN:
        lines.append(f"  And {counted(sum(map(len, ranked[_KINDS_SHOWN:])), 'more row')}, for other reasons.")
    return lines
