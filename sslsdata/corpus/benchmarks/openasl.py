"""OpenASL (Shi et al., EMNLP 2022): news and vlogs in American Sign Language from YouTube, with English captions.

The makers distribute a table of timed sentences and a box around the signer of each. Users fetch the videos.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from sslsdata.corpus.benchmarks.chunks import chunk_corpus
from sslsdata.corpus.benchmarks.layout import Annotation, Layout, restored_name
from sslsdata.corpus.captions.tables import Row, read_table
from sslsdata.corpus.contents import Corpus, Measure
from sslsdata.corpus.footage.splits import SPLIT_SPELLINGS, split_of
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import BadFileError
from sslsdata.records import Box, Origin, Piece

_URL = "https://www.youtube.com/watch?v="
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
    _LAYOUT.refuse_official_splits(options.splits, "video")
    tables = _LAYOUT.tables(options.root, {"": "openasl-v1.0"}) or _LAYOUT.tables(options.root, {"": "openasl"})
    if not (path := tables.get("")):
        raise _LAYOUT.not_found(options.root)
    required = {"name": ["vid"], "video": ["yid"], "start": ["start"], "end": ["end"], "text": ["raw-text"]}
    rows = [_annotation(row, path) for row in read_table(path, required=required, optional={"gloss": [], "split": []})]
    # Any --crop, `none` too, takes the place of the makers' boxes.
    boxes = {} if options.crop else _read_boxes(options.root)
    corpus = chunk_corpus(options, _LAYOUT, rows, measure, lambda row: split_of(row.recording))
    pieces = (
        replace(_cropped(piece, boxes), origin=Origin(piece.video, _URL + piece.video)) for piece in corpus.pieces
    )
    return replace(corpus, pieces=tuple(pieces))


def _annotation(row: Row, path: Path) -> Annotation:
    """Spreadsheets round the time columns and drop their hours, but leave the same times in `vid` alone."""
    name = _SENTENCE_NAME.fullmatch(restored_name(row["name"]))
    video = name["video"] if name else restored_name(row["video"])
    times = {key: name[key] if name and not re.fullmatch(_TIME, row[key]) else row[key] for key in ("start", "end")}
    found = Annotation(
        id=restored_name(row["name"]) or f"{video}-{row['start']}-{row['end']}",
        recording=video or row["video"],
        text=row["text"],
        place=f"{path.name}, line {row.line}",
        official_split=SPLIT_SPELLINGS.get(row["split"].lower()),
        gloss=row["gloss"] or None,
    )
    return (found if video else found.without("yid", row["video"])).with_times(replace(row, cells=times))


def _read_boxes(root: Path) -> dict[str, np.ndarray]:
    """Each sentence's left, top, right and bottom, within the frame. There are none if the file is absent."""
    for path in _LAYOUT.files(root, r"bbox-v1\.0\.json"):
        try:
            listed = json.loads(path.read_bytes()).items()
            boxes = {name: np.clip(np.array(corners, float).reshape(4), 0, 1) for name, corners in listed if corners}
        except (ValueError, TypeError, AttributeError) as error:
            raise BadFileError(f"{path} does not map each vid to four numbers: {error}. Download it again") from None
        return {name: box for name, box in boxes.items() if all(box[:2] < box[2:])}
    return {}


def _cropped(piece: Piece, boxes: Mapping[str, np.ndarray]) -> Piece:
    """One box around those of all the sentences, since a crop that changed with them would show their edges."""
    if not (known := [boxes[each.id].tolist() for each in piece.sentences if each.id and each.id in boxes]):
        return piece
    lefts, tops, rights, bottoms = zip(*known, strict=True)
    box = Box(min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops))
    return replace(piece, clips=(replace(piece.clips[0], box=box),))
