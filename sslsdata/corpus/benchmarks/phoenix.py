"""RWTH-PHOENIX-Weather 2014T (Camgoz et al., CVPR 2018): weather forecasts in German Sign Language.

The corpus comes as one clip per sentence. A name such as `11August_2010_Wednesday_tagesschau-4` gives the date,
the broadcast and the clip's number within it, from which the clips are joined into long videos again.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, groupby, pairwise
from pathlib import Path

from sslsdata.corpus.benchmarks.layout import NO_TIMES, Annotation, Layout, usable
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
    expected_videos="a folder of frames or a video file named after each clip",
    top_folders="annotations|features",
    inner_folders="manual|fullFrame.*|train|dev|test|videos?",
    closed_folders=_CLIP_NAME.pattern,
)


def read(options: BuildOptions, measure: Measure | None) -> Corpus:
    """Join the clips into pieces. With no `measure` the clips are empty and there are no labels."""
    _LAYOUT.refuse_official_splits(options.splits, "broadcast")
    rejected: list[Rejection] = []
    rows = {row.id: row for row in usable(list(chain(*read_annotations(options.root).values())), rejected)}
    found = (
        _LAYOUT.recordings(options.root, rows, measure) if measure else {name: Clip(name, NO_TIMES) for name in rows}
    )
    clips = {name: clip for name, clip in found.items() if isinstance(clip, Clip)}
    for name, row in rows.items():
        if isinstance(error := found[name], BadFileError):
            rejected.append(row.rejection(str(error), failed=True, code=error.code))
    pieces = []
    for piece_id, names in _groups(clips, options.grouping):
        edges = pairwise(accumulate((clips[name].span.length for name in names), initial=0))
        labels = [Span(start, end) if end > start else None for start, end in edges]
        sentences = tuple(rows[name].sentence(index, labels[index]) for index, name in enumerate(names))
        split = split_of(_position(names[0])[0])
        pieces.append(Piece(piece_id, piece_id, split, tuple(clips[name] for name in names), sentences))
    return Corpus(tuple(pieces), tuple(rejected))


def read_annotations(root: Path) -> dict[str, list[Annotation]]:
    """The rows of each official split whose table is there."""
    if not (tables := _LAYOUT.tables(root, {split: f"PHOENIX-2014-T.{split}.corpus" for split in SPLITS})):
        raise _LAYOUT.not_found(root)
    required, optional = {"name": ["name"], "text": ["translation"]}, {"signer": ["speaker"], "gloss": ["orth"]}
    return {
        split: [_annotation(row, path, split) for row in read_table(path, required=required, optional=optional)]
        for split, path in tables.items()
    }


def _annotation(row: Row, path: Path, split: str) -> Annotation:
    name, place, signer, gloss = row["name"], f"{path.name}, line {row.line}", row["signer"], row["gloss"]
    fault = None if _CLIP_NAME.fullmatch(name) else f"{name!r} is not a name like 01April_2010_Thursday_heute-6694"
    return Annotation(name, name, row["text"], place, split, signer=signer or None, gloss=gloss or None, fault=fault)


def _position(name: str) -> tuple[str, str, int]:
    """The clip's date, broadcast and number."""
    ((broadcast, date, number),) = _CLIP_NAME.findall(name)
    return date, broadcast, int(number)


def _groups(names: Iterable[str], grouping: str) -> Iterator[tuple[str, list[str]]]:
    """Each piece's id and clips. The paper's count comes from names sorted as text, where 10 precedes 2."""
    in_order = sorted(names, key=None if grouping == "paper" else _position)
    for whole, members in groupby(in_order, lambda name: str(_position(name)[0 if grouping == "date" else 1])):
        if grouping in ("date", "broadcast"):
            yield whole, list(members)
            continue
        # Along a run of consecutive numbers, the number and the place rise together.
        for _, places in groupby(enumerate(members), lambda each: _position(each[1])[2] - each[0]):
            run = [name for _, name in places]
            yield f"{whole}_{_position(run[0])[2]}-{_position(run[-1])[2]}", run
