"""The sources of evidence. Each row gives its scorer if the options ask for it."""

from collections.abc import Callable

from sslsdata.evidence.checkpoint import checkpoint_scorer
from sslsdata.evidence.motion import motion_scorer
from sslsdata.evidence.options import EvidenceOptions
from sslsdata.evidence.poses import PoseScorer, pose_scorer
from sslsdata.evidence.scorer import Scorer
from sslsdata.evidence.spottings import spotting_scorer
from sslsdata.poses.scoring import describe_pose_accuracy
from sslsdata.segmentation.builtin import describe_accuracy
from sslsdata.store.workspace import Workspace

# Those that may not suit a video come last. Each is tested beside those before it.
SOURCES: tuple[Callable[[Workspace, EvidenceOptions], Scorer | None], ...] = (
    motion_scorer,
    pose_scorer,
    spotting_scorer,
    checkpoint_scorer,
)


def scorers_for(workspace: Workspace, options: EvidenceOptions) -> tuple[Scorer, ...]:
    return tuple(scorer for source in SOURCES if (scorer := source(workspace, options)))


def describe_accuracy_of(scorers: str) -> str:
    """What was measured on real video for a cut without a checkpoint. `scorers` is as a provenance names them."""
    return describe_pose_accuracy() if PoseScorer.name in scorers else describe_accuracy()
