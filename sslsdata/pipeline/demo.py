"""The main job on a small synthetic corpus, which is made inside a workspace of its own."""

from pathlib import Path
from tempfile import TemporaryDirectory

from sslsdata.errors import UsageError
from sslsdata.outcome import Outcome
from sslsdata.pipeline.demo_corpus import write_demo_corpus
from sslsdata.pipeline.segment import NO_CHECKPOINT, segment_corpus
from sslsdata.report.write import write_report
from sslsdata.runner.workers import Workers
from sslsdata.stages.evaluate.stage import EvaluateOptions, evaluate_pairs
from sslsdata.stages.ingest.options import BuildOptions
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.store.workspace import Workspace

_FOLDER = "demo-corpus"


def run_demo(workspace: Workspace) -> Outcome:
    corpus = workspace.root / _FOLDER
    if not corpus.exists():
        if workspace.recall("corpus", BuildOptions):
            raise UsageError(f"The workspace {workspace.shown()} holds another corpus. Name a new one with -w.")
        with TemporaryDirectory(dir=workspace.root, prefix=".demo-") as scratch:
            write_demo_corpus(Path(scratch) / _FOLDER)
            (Path(scratch) / _FOLDER).rename(corpus)
    options = SegmentOptions(checkpoint=NO_CHECKPOINT)
    outcome = segment_corpus(workspace, BuildOptions("folder", corpus / "videos"), options, Workers())
    evaluation = evaluate_pairs(workspace, EvaluateOptions(corpus / "truth.tsv"))
    write_report(workspace)
    result = (
        f"The videos in {workspace.shown(corpus / 'videos')} are synthetic, and far easier than real signing. "
        f"Mean IoU on them is {evaluation.pairs.mean_iou:.2f} (blind: {evaluation.blind.mean_iou:.2f})."
    )
    return outcome + Outcome(("", result, f"Open {workspace.shown('report.html')} in a browser."))
