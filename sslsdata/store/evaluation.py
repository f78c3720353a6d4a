"""The last evaluation, kept for the report for as long as the pairs stay the same."""

from dataclasses import asdict, dataclass

import msgspec

from sslsdata.segmentation.metrics import Scores
from sslsdata.store.cache import Cache
from sslsdata.store.keys import digest_of
from sslsdata.store.pairs import pairs_path
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True)
class Evaluation:
    """`cues` scores cutting at the cue times, where there are any. `notes` say what was scored."""

    pairs: Scores
    blind: Scores
    cues: Scores | None
    notes: tuple[str, ...]


def write_evaluation(workspace: Workspace, evaluation: Evaluation) -> None:
    Cache(workspace, "evaluations").write(digest_of(pairs_path(workspace)), asdict(evaluation))


def read_evaluation(workspace: Workspace) -> Evaluation | None:
    stored = Cache(workspace, "evaluations").read(digest_of(pairs_path(workspace)))
    return msgspec.convert(stored, Evaluation | None)
