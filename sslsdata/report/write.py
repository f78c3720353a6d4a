"""Writes report.html."""

from dataclasses import asdict

from sslsdata.corrections.log import read_corrections, resolve
from sslsdata.corrections.transcripts import NEIGHBOURS
from sslsdata.records import FRAMES_PER_SECOND
from sslsdata.report.page import render_page
from sslsdata.report.videos import describe_videos
from sslsdata.segmentation.builtin import describe_accuracy
from sslsdata.segmentation.metrics import SURE
from sslsdata.signs.storage import read_sign_pictures
from sslsdata.store.evaluation import read_evaluation
from sslsdata.store.files import write_text
from sslsdata.store.keys import key_of
from sslsdata.store.pairs import read_pairs, read_provenance, read_timelines
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import group_rejections, read_rejected
from sslsdata.store.verdicts import read_verdicts
from sslsdata.store.workspace import Workspace


def write_report(workspace: Workspace) -> None:
    pieces, log = read_pieces(workspace), read_corrections(workspace)
    applied, unapplied = resolve(log, pieces)
    evaluation = read_evaluation(workspace)
    rejected = [row for rows in read_rejected(workspace).values() for row in rows]
    data = {
        "name": workspace.root.name,
        # Browsers give all local files one storage, in which each workspace needs its own corner.
        "storageKey": key_of("report", str(workspace.root))[:12],
        "rate": FRAMES_PER_SECOND,
        "sure": SURE,
        "neighbours": NEIGHBOURS,
        "provenance": asdict(read_provenance(workspace)),
        "builtinAccuracy": describe_accuracy(),
        "cueVerdicts": list(map(vars, read_verdicts(workspace))),
        "evaluation": evaluation and asdict(evaluation),
        "rejected": [
            {"failed": rows[0].failed, "rows": [(row.video, row.text, row.reason) for row in rows]}
            for rows in group_rejections(rejected)
        ],
        "signs": read_sign_pictures(workspace),
        "unapplied": [(each.correction.video, each.correction.text, each.reason) for each in unapplied],
        "imported": sorted({round(row.decided.timestamp() * 1000) for row in log}),
        **describe_videos(pieces, read_pairs(workspace), read_timelines(workspace), applied, workspace.root),
    }
    write_text(workspace.root / "report.html", render_page(data))
