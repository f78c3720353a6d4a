"""RWTH-PHOENIX-Weather 2014T (Camgoz et al., CVPR 2018): weather forecasts in German Sign Language.

The corpus comes as one clip per sentence. A name such as `11August_2010_Wednesday_tagesschau-4` gives the date,
the broadcast and the clip's number within it, from which the clips are joined into long videos again.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sslsdata.corpus.benchmarks.layout import (
    Annotation,
    Layout,
    find_tables,
    measure_recordings,
    no_tables,
    refuse_official_splits,
    usable,
)
from sslsdata.corpus.captions.tables import Row, read_table
from sslsdata.corpus.contents import Corpus, Measure
from sslsdata.corpus.footage.splits import split_of
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import BadFileError
from sslsdata.records import SPLITS, Clip, Piece, Rejection, Span

_CLIP_NAME = re.compile(r"(?P<broadcast>(?P<date>\d\d[A-Za-z]+_\d{4}_[A-Za-z]+)_\w+)-(?P<number>\d+)")
_LAYOUT = Layout(
    title="PHOENIX-2014T",
    expected_tables="PHOENIX-2014-T.{train,dev,test}.corpus.csv",
    expected_videos="a folder of pictures or a video file named after each clip",
    top_folders="annotations|features",
    inner_folders="manual|fullFrame.*|train|dev|test|videos?",
    closed_folders=_CLIP_NAME.pattern,
)


class _Position(NamedTuple):
    date: str
    broadcast: str
    number: int


def read(options: BuildOptions, measure: Measure | None) -> Corpus:
    """Join the clips into pieces. With no `measure` the clips are empty and there are no labels."""
    refuse_official_splits(options.splits, _LAYOUT.title, "broadcast")
    rejected: list[Rejection] = []
    rows = usable([row for table in read_annotations(options.root).values() for row in table], rejected)
    names = [row.id for row in rows]
    empty = {name: Clip(name, Span(0, 0)) for name in names}
    recordings = measure_recordings(options.root, _LAYOUT, names, measure) if measure else empty
    clips = {name: clip for name, clip in recordings.items() if isinstance(clip, Clip)}
    for row in rows:
        if isinstance(error := recordings[row.id], BadFileError):
            rejected.append(row.rejection(str(error), failed=True, code=error.code))
    groups = _groups([row for row in rows if row.id in clips], options.grouping)
    return Corpus(tuple(_piece(piece_id, group, clips) for piece_id, group in groups), tuple(rejected))


def read_annotations(root: Path) -> dict[str, list[Annotation]]:
    """The rows of each official split whose table is there."""
    tables = find_tables(root, _LAYOUT, {split: f"PHOENIX-2014-T.{split}.corpus" for split in SPLITS})
    if not tables:
        raise no_tables(root, _LAYOUT)
    required = {"name": ["name"], "text": ["translation"]}
    optional = {"signer": ["speaker"], "gloss": ["orth"]}
    return {
        split: [_annotation(row, path, split) for row in read_table(path, required=required, optional=optional)]
        for split, path in tables.items()
    }


def _annotation(row: Row, path: Path, split: str) -> Annotation:
    name = row["name"]
    return Annotation(
        id=name,
        recording=name,
        text=row["text"],
        place=f"{path.name}, line {row.line}",
        official_split=split,
        signer=row["signer"] or None,
        gloss=row["gloss"] or None,
        fault=None if _CLIP_NAME.fullmatch(name) else f"{name!r} is not a name like 01April_2010_Thursday_heute-6694",
    )


def _position(row: Annotation) -> _Position:
    name = _CLIP_NAME.fullmatch(row.id)
    assert name, "rows with other names have a fault"
    return _Position(name["date"], name["broadcast"], int(name["number"]))


def _groups(rows: list[Annotation], grouping: str) -> Iterator[tuple[str, list[Annotation]]]:
    """Each piece's id and rows. The paper's count comes from names sorted as text, where 10 precedes 2."""
    wholes = defaultdict(list)
    for row in sorted(rows, key=(lambda row: row.id) if grouping == "paper" else _position):
        wholes[_position(row).date if grouping == "date" else _position(row).broadcast].append(row)
    if grouping in ("date", "broadcast"):
        yield from wholes.items()
        return
    for broadcast, members in wholes.items():
        runs: list[list[Annotation]] = []
        for row in members:
            if not runs or _position(row).number != _position(runs[-1][-1]).number + 1:
                runs.append([])
            runs[-1].append(row)
        for run in runs:
            yield f"{broadcast}_{_position(run[0]).number}-{_position(run[-1]).number}", run


def _piece(piece_id: str, rows: list[Annotation], clips: Mapping[str, Clip]) -> Piece:
    sentences = []
    start = 0
    for index, row in enumerate(rows):
        end = start + clips[row.id].span.length
        sentences.append(row.sentence(index, Span(start, end) if end > start else None))
        start = end
    split = split_of(_position(rows[0]).date)
    return Piece(piece_id, piece_id, split, tuple(clips[row.id] for row in rows), tuple(sentences))
