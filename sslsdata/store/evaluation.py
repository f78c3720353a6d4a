"""The last evaluation, kept for the report for as long as the pairs stay the same."""

from dataclasses import asdict, dataclass

import msgspec

from sslsdata.segmentation.metrics import Scores
from sslsdata.store.cache import Cache
from sslsdata.store.keys import digest_of, key_of
from sslsdata.store.pairs import pairs_path
from sslsdata.store.workspace import Workspace

# Raise this when a figure changes its meaning.
_VERSION = 2


@dataclass(frozen=True)
class Evaluation:
    """`cues` scores cutting at the cue times, on the sentences that have any. `notes` say what was scored.

    If some have none, `pairs_with_cues` scores the pairs on those same sentences.
    """

    pairs: Scores
    blind: Scores
    cues: Scores | None
    notes: tuple[str, ...]
    pairs_with_cues: Scores | None = None


def write_evaluation(workspace: Workspace, evaluation: Evaluation) -> None:
    Cache(workspace, "evaluations").write(_key(workspace), asdict(evaluation))


def read_evaluation(workspace: Workspace) -> Evaluation | None:
    stored = Cache(workspace, "evaluations").read(_key(workspace))
    return msgspec.convert(stored, Evaluation | None)


def _key(workspace: Workspace) -> str:
    return key_of("evaluation", _VERSION, digest_of(pairs_path(workspace)))
