"""sample.parquet: the pairs of every draw, as they were. Like the log of corrections, it cannot be computed again."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import pyarrow as pa

from sslsdata.records import Span
from sslsdata.segmentation.thresholds import Step
from sslsdata.store.parquet import metadata_of, open_table, write_rows
from sslsdata.store.workspace import Workspace

FILE = "sample.parquet"
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "video": pa.string(),
        "text": pa.string(),
        "start": pa.float64(),
        "end": pa.float64(),
        "confidence": pa.float64(),
        "raw_confidence": pa.float64(),
        "reviewers": pa.list_(pa.string()),
        "caption_key": pa.string(),
        "sample": pa.string(),
    }
)


@dataclass(frozen=True)
class Drawn:
    """`caption_key` tells whether the corpus still holds this sentence, with the same cue and recording."""

    id: str
    video: str
    text: str
    start: float
    end: float
    confidence: float | None
    raw_confidence: float | None
    reviewers: tuple[str, ...]
    caption_key: str

    @property
    def span(self) -> Span:
        return Span.from_seconds(self.start, self.end)


@dataclass(frozen=True)
class Sample:
    """One draw from `population` unreviewed pairs. `steps` divide those by their raw confidence.

    `floor` is the raw confidence below which none could be drawn. `method` and `corpus_key` are the cut's.
    """

    name: str
    seed: int
    population: int
    steps: tuple[Step, ...]
    min_confidence: float | None
    floor: float
    method: str
    corpus_key: str
    pairs: tuple[Drawn, ...]

    def shares(self) -> dict[str, list[Drawn]]:
        """By reviewer, in the order of the draw."""
        reviewers = dict.fromkeys(name for pair in self.pairs for name in pair.reviewers[:1])
        return {name: [pair for pair in self.pairs if name in pair.reviewers] for name in reviewers}


def read_samples(workspace: Workspace) -> list[Sample]:
    """The oldest first."""
    if not (path := workspace.root / FILE).is_file():
        return []
    with open_table(path) as file:
        draws, rows = json.loads(metadata_of(file)["samples"]), file.read(use_threads=False).to_pylist()
    whole = [draw | {"pairs": [row for row in rows if row["sample"] == draw["name"]]} for draw in draws]
    return msgspec.convert(whole, list[Sample])


def write_samples(workspace: Workspace, samples: Sequence[Sample]) -> None:
    draws = msgspec.to_builtins(samples)
    rows = [row | {"sample": draw["name"]} for draw in draws for row in draw.pop("pairs")]
    write_rows(workspace.root / FILE, rows, _SCHEMA, samples=json.dumps(draws))
