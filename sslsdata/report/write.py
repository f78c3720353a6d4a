"""Writes report.html."""

import shlex
from dataclasses import asdict

from sslsdata.corrections.log import read_corrections, resolve
from sslsdata.corrections.samples.estimate import read_estimate
from sslsdata.evidence.table import describe_accuracy_of
from sslsdata.report.causes import describe_causes, describe_troubles
from sslsdata.report.page import render_page
from sslsdata.report.precision import describe_precision, describe_sample
from sslsdata.report.videos import describe_reviews, describe_videos
from sslsdata.signs.storage import read_sign_pictures
from sslsdata.store.evaluation import read_evaluation
from sslsdata.store.files import write_text
from sslsdata.store.keys import key_of
from sslsdata.store.pairs import has_current_pairs, has_pairs, read_pairs, read_provenance, read_timelines
from sslsdata.store.pieces import read_pieces
from sslsdata.store.record import DEMO_FOLDER
from sslsdata.store.rejected import LATER_STAGES, read_left_out, read_rejected
from sslsdata.store.verdicts import read_verdicts
from sslsdata.store.withheld import read_withheld
from sslsdata.store.workspace import Workspace


def write_report(workspace: Workspace) -> None:
    pieces, log, pairs = read_pieces(workspace), read_corrections(workspace), list(read_pairs(workspace))
    applied, unapplied = resolve(log, pieces)
    evaluation, estimate, provenance = read_evaluation(workspace), read_estimate(workspace), read_provenance(workspace)
    later = {stage: rows for stage, rows in read_rejected(workspace).items() if stage in LATER_STAGES}
    corpus, reviews = workspace.record.corpus, describe_reviews(applied, unapplied)
    data = {
        "name": workspace.root.name,
        "workspace": shlex.quote(str(workspace.root)),
        # Browsers give all local files one storage, in which each workspace needs its own corner.
        "storageKey": key_of("report", str(workspace.root))[:12],
        "synthetic": bool(corpus and corpus.root.is_relative_to(workspace.root / DEMO_FOLDER)),
        "provenance": asdict(provenance),
        "builtinAccuracy": describe_accuracy_of(provenance.scorer),
        "cueVerdicts": list(map(vars, read_verdicts(workspace))),
        "evaluation": evaluation and asdict(evaluation),
        "estimate": estimate and describe_sample(estimate),
        "precision": describe_precision(pairs, provenance.min_confidence, evaluation, estimate),
        "rejected": describe_causes(read_left_out(workspace)),
        "troubles": describe_troubles(later, unapplied),
        "signs": read_sign_pictures(workspace),
        "imported": sorted({round(row.stamp.timestamp() * 1000) for row in log}),
        **describe_videos(pieces, pairs, read_timelines(workspace), read_withheld(workspace), reviews, workspace.root),
    }
    write_text(workspace.root / "report.html", render_page(data))


def refresh_report(workspace: Workspace) -> None:
    """For commands that change what the page shows, and may also run before the first cut."""
    if has_pairs(workspace) and has_current_pairs(workspace, read_pieces(workspace)):
        write_report(workspace)
