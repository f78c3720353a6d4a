"""OpenASL (Shi et al., EMNLP 2022): news and vlogs in American Sign Language from YouTube, with English captions.

The makers distribute a table of timed sentences and a box around the signer of each. Users fetch the videos.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sslsdata.corpus.benchmarks.chunks import TimedRow, chunk_corpus
from sslsdata.corpus.benchmarks.layout import (
    Annotation,
    Layout,
    find_files,
    find_tables,
    lost_cell,
    no_tables,
    refuse_official_splits,
    restored_name,
)
from sslsdata.corpus.captions.tables import Row, read_table
from sslsdata.corpus.captions.times import parse_seconds
from sslsdata.corpus.contents import Corpus, Measure
from sslsdata.corpus.folder.origins import youtube_origin
from sslsdata.corpus.footage.splits import SPLIT_SPELLINGS, split_of
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import BadFileError
from sslsdata.records import Box, Piece, Rejection, Span

Corners = tuple[float, float, float, float]

_TIME = r"\d\d:\d\d:\d\d\.\d{3}"
_SENTENCE_NAME = re.compile(rf"(?P<video>.+)-(?P<start>{_TIME})-(?P<end>{_TIME})")
_LAYOUT = Layout(
    title="OpenASL",
    expected_tables="openasl-v1.0.tsv",
    expected_videos="<yid>.mp4",
    top_folders="prep",
    inner_folders="data|(raw[-_])?videos?",
)


def read(options: BuildOptions, measure: Measure | None) -> Corpus:
    """Chunk the videos into pieces. With no `measure`, every video is taken to be there and long enough."""
    refuse_official_splits(options.splits, _LAYOUT.title, "video")
    annotations = read_annotations(options.root)["all"]
    # Any --crop, `none` too, takes the place of the makers' boxes.
    boxes = {} if options.crop else _read_boxes(options.root)
    corpus = chunk_corpus(
        options, _LAYOUT, annotations, measure, split_of=lambda row: split_of(row.recording), timed=_timed
    )
    pieces = (replace(_cropped(piece, boxes), origin=youtube_origin(piece.video)) for piece in corpus.pieces)
    return replace(corpus, pieces=tuple(pieces))


def _timed(rows: list[Annotation], rejected: list[Rejection]) -> list[TimedRow]:
    return [TimedRow(row, row.span) for row in rows if row.span]


def read_annotations(root: Path) -> dict[str, list[Annotation]]:
    """The rows of the one table, under the key `all`."""
    tables = find_tables(root, _LAYOUT, {"all": "openasl-v1.0"}) or find_tables(root, _LAYOUT, {"all": "openasl"})
    if not tables:
        raise no_tables(root, _LAYOUT)
    required = {"name": ["vid"], "video": ["yid"], "start": ["start"], "end": ["end"], "text": ["raw-text"]}
    rows = read_table(tables["all"], required=required, optional={"gloss": ["gloss"], "split": ["split"]})
    return {"all": [_annotation(row, tables["all"]) for row in rows]}


def _annotation(row: Row, path: Path) -> Annotation:
    name = _SENTENCE_NAME.fullmatch(restored_name(row["name"]))
    video = name["video"] if name else restored_name(row["video"])
    fault = None if video else lost_cell("yid", row["video"])
    span = None
    try:
        span = Span.from_seconds(_seconds(row, name, "start"), _seconds(row, name, "end"))
    except BadFileError as error:
        fault = fault or str(error)
    return Annotation(
        id=restored_name(row["name"]) or f"{video}-{row['start']}-{row['end']}",
        recording=video or row["video"],
        text=row["text"],
        place=f"{path.name}, line {row.line}",
        official_split=SPLIT_SPELLINGS.get(row["split"].lower()),
        span=span,
        gloss=row["gloss"] or None,
        fault=fault,
    )


def _seconds(row: Row, name: re.Match[str] | None, column: str) -> float:
    """Spreadsheets round the time columns and drop their hours, but leave the same times in `vid` alone."""
    return parse_seconds(name[column]) if name and not re.fullmatch(_TIME, row[column]) else row.seconds(column)


def _read_boxes(root: Path) -> dict[str, Corners]:
    """Each sentence's box, within the picture. There are none if the file is absent."""
    paths = find_files(root, _LAYOUT, r"bbox-v1\.0\.json")
    if not paths:
        return {}
    try:
        boxes = {
            name: (max(left, 0.0), max(top, 0.0), min(right, 1.0), min(bottom, 1.0))
            for name, corners in json.loads(paths[0].read_bytes()).items()
            if corners
            for left, top, right, bottom in [corners]
        }
    except (ValueError, TypeError, AttributeError) as error:
        raise BadFileError(
            f"{paths[0]} does not map each vid to [x0, y0, x1, y1]: {error}. Download it again"
        ) from None
    return {name: box for name, box in boxes.items() if box[0] < box[2] and box[1] < box[3]}


def _cropped(piece: Piece, boxes: Mapping[str, Corners]) -> Piece:
    """One box around those of all the sentences, since a crop that changed with them would show their edges."""
    known = [boxes[sentence.id] for sentence in piece.sentences if sentence.id and sentence.id in boxes]
    if not known:
        return piece
    lefts, tops, rights, bottoms = zip(*known, strict=True)
    box = Box(min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops))
    return replace(piece, clips=(replace(piece.clips[0], box=box),))
