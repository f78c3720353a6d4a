"""The sources of evidence. Each row gives its scorer if the options ask for it."""

from collections.abc import Callable

from sslsdata.evidence.checkpoint import checkpoint_scorer
from sslsdata.evidence.motion import builtin_scorer
from sslsdata.evidence.options import EvidenceOptions
from sslsdata.evidence.scorer import Scorer
from sslsdata.evidence.spottings import spotting_scorer
from sslsdata.store.workspace import Workspace

# Those that may not suit a video come last. Each is tested beside those before it.
SOURCES: tuple[Callable[[Workspace, EvidenceOptions], Scorer | None], ...] = (
    lambda workspace, options: builtin_scorer(workspace),
    spotting_scorer,
    checkpoint_scorer,
)


def scorers_for(workspace: Workspace, options: EvidenceOptions) -> tuple[Scorer, ...]:
    return tuple(scorer for source in SOURCES if (scorer := source(workspace, options)))
