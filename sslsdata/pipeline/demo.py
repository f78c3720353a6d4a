"""The main job on a small synthetic corpus, which is made inside a workspace of its own."""

from pathlib import Path
from tempfile import TemporaryDirectory

from sslsdata.corpora.options import BuildOptions
from sslsdata.errors import UsageError
from sslsdata.evidence.options import NO_CHECKPOINT
from sslsdata.outcome import Outcome
from sslsdata.pipeline.demo_corpus import write_demo_corpus
from sslsdata.pipeline.segment import segment_corpus
from sslsdata.report.write import write_report
from sslsdata.runner.workers import Workers
from sslsdata.stages.evaluate.options import EvaluateOptions
from sslsdata.stages.evaluate.stage import evaluate_pairs
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.store.record import DEMO_FOLDER
from sslsdata.store.workspace import Workspace


def run_demo(workspace: Workspace) -> Outcome:
    corpus = workspace.root / DEMO_FOLDER
    if not corpus.exists():
        if workspace.record.corpus:
            raise UsageError(f"The workspace {workspace.shown()} holds another corpus. Name a new one with -w.")
        with TemporaryDirectory(dir=workspace.root, prefix=".demo-") as scratch:
            write_demo_corpus(Path(scratch) / DEMO_FOLDER)
            (Path(scratch) / DEMO_FOLDER).rename(corpus)
    options = SegmentOptions(checkpoint=NO_CHECKPOINT)
    outcome = segment_corpus(workspace, BuildOptions(corpus="folder", root=corpus / "videos"), options, Workers())
    evaluation = evaluate_pairs(workspace, EvaluateOptions(truth=corpus / "truth.tsv"))
    write_report(workspace)
    result = (
        f"The videos in {workspace.shown(corpus / 'videos')} are synthetic, and far easier than real signing. "
        f"Mean IoU on them is {evaluation.pairs.mean_iou:.2f} (blind: {evaluation.blind.mean_iou:.2f})."
    )
    return outcome + Outcome(("", result, f"Open {workspace.shown('report.html')} in a browser."))
