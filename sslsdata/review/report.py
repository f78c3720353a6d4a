"""Writes report.html: each video's pairs, the precision by threshold, and the causes of rejections."""

import base64
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple
from pathlib import Path
from posixpath import commonprefix, relpath
from typing import Any

import numpy as np

from sslsdata.alignment.metrics import as_typed, steps_of, threshold_between
from sslsdata.alignment.placement import Placement
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import Cause
from sslsdata.records import Clip, Pair, Piece, Rejection, to_frames
from sslsdata.review.estimate import Estimate, describe_agreement, headline, read_estimate
from sslsdata.review.evaluation import Evaluation, read_evaluation
from sslsdata.review.pages import render_page
from sslsdata.scorers.cuts import describe_accuracy_of
from sslsdata.store.corrections import Applied, Correction, Unapplied, read_corrections, resolve, transcripts_of
from sslsdata.store.files import write_text
from sslsdata.store.keys import key_of
from sslsdata.store.pairs import (
    has_current_pairs,
    has_pairs,
    read_pairs,
    read_provenance,
    read_timelines,
    read_verdicts,
    read_withheld,
)
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import LATER_STAGES, group_rejections, read_left_out, read_rejected
from sslsdata.store.signs import read_sign_pictures
from sslsdata.store.workspace import DEMO_FOLDER, Workspace

_LATER_TITLES = {"extract-features": "Videos that lack features", "tokenize-signs": "Videos that lack sign tokens"}


def describe_causes(rejections: Iterable[Rejection]) -> list[dict[str, Any]]:
    """Returns the rejections in groups, each with its remedy. Failures come first, and then the most common."""
    by_code = defaultdict(list)
    for row in rejections:
        by_code[row.code, row.failed].append(row)
    groups = []
    for (code, _), rows in by_code.items():
        if code not in (Cause.BAD_FILE, Cause.BAD_CAPTION):
            groups.append((code.heading, rows))
            continue
        # These have many reasons, and each says more than their heading would.
        for alike in group_rejections(rows):
            groups.append(
                (alike[0].reason + " (and the like)" * any(r.reason != alike[0].reason for r in alike), alike)
            )
    groups.sort(key=lambda group: (not group[1][0].failed, -len(group[1])))
    return [
        _group("failed" if rows[0].failed else "left out", title, rows[0].code.remedy, rows) for title, rows in groups
    ]


def describe_troubles(later: Mapping[str, Sequence[Rejection]], unapplied: Sequence[Unapplied]) -> list[dict[str, Any]]:
    """What is amiss, though it cost no pair. `later` holds the failures of commands that follow the cut."""

    def waiting(*, is_disputed: bool) -> list[Rejection]:
        chosen = (each for each in unapplied if each.is_disputed == is_disputed)
        return [Rejection(each.correction.video, each.correction.text, each.reason) for each in chosen]

    groups = [
        _group(
            "corrections",
            "Sentences that reviewers disagree on",
            "No decision on them is in force. Settle them under Review, Disagreements.",
            waiting(is_disputed=True),
        ),
        _group(
            "corrections",
            "Corrections that are kept, but not in force",
            "They apply as soon as they fit. Or decide those sentences again.",
            waiting(is_disputed=False),
        ),
        *(
            _group(stage, _LATER_TITLES[stage], f"Their pairs are not affected. Run “sslsdata {stage}” again.", rows)
            for stage, rows in later.items()
        ),
    ]
    return [group for group in groups if group["rows"]]


def _group(label: str, title: str, remedy: str, rows: Sequence[Rejection]) -> dict[str, Any]:
    return {"label": label, "title": title, "remedy": remedy, "rows": [(r.video, r.text, r.reason) for r in rows]}


def describe_precision(
    pairs: Sequence[Pair], floor: float | None, evaluation: Evaluation | None, estimate: Estimate | None
) -> dict[str, Any]:
    """Each point has its `threshold`, the `pairs` that it keeps and their `precision`."""
    if evaluation and (measured := evaluation.pairs.precision_by_share_kept):
        kind, points = "measured", {kept.confidence: asdict(kept) for kept in measured}
    elif estimate and estimate.by_threshold:
        kind, points = "sampled", {row.threshold: asdict(row) | {"pairs": row.keeps} for row in estimate.by_threshold}
    else:
        # If the confidences are true chances, their mean over the pairs kept is the precision.
        confidences = [pair.confidence for pair in pairs if pair.confidence is not None]
        ranked, kind, points = np.sort(confidences)[::-1], "expected", {}
        for step in steps_of(confidences):
            point = {"pairs": step.pairs, "precision": 100 * ranked[: step.pairs].mean()}
            points[threshold_between(step.least, step.below, floor)] = point
    return {"kind": kind, "points": [point | {"threshold": as_typed(at)} for at, point in points.items()]}


def describe_sample(estimate: Estimate) -> dict[str, Any]:
    advice = [
        {
            "wanted": each.wanted,
            "found": each.found and vars(each.found) | {"threshold": as_typed(each.found.threshold)},
        }
        for each in estimate.advice
    ]
    return {
        "headline": headline(estimate),
        "is_current": estimate.is_current,
        "notes": estimate.notes,
        "advice": advice,
        "agreement": estimate.agreement and describe_agreement(estimate.agreement),
    }


_FRAMES_PER_POINT = 5


def describe_videos(
    pieces: Sequence[Piece],
    pairs: Iterable[Pair],
    timelines: Mapping[str, Sequence[int]],
    withheld: Mapping[str, Mapping[int, Placement]],
    reviews: Mapping[str, Mapping[str, Any]],
    root: Path,
) -> dict[str, Any]:
    own_pairs: dict[str, dict[int, Pair]] = defaultdict(dict)
    for pair in pairs:
        own_pairs[pair.piece_id][pair.index] = pair
    sources = {clip.video.path for piece in pieces for clip in piece.clips if clip.video}
    folder = commonprefix([path.as_uri() for path in sources]).rpartition("/")[0]
    videos = [
        {
            "name": transcript.video,
            "recording": transcript.recording,
            "frames": transcript.frames,
            "pieces": [
                {
                    "start": piece.offset,
                    "end": piece.offset + piece.frames,
                    "sources": [_source(clip, folder) for clip in piece.clips] if piece.has_video else [],
                    "evidence": _evidence(timelines.get(piece.piece_id, ()), piece.frames),
                    "withheld": {at: _withheld(each, piece) for at, each in withheld.get(piece.piece_id, {}).items()},
                    **reviews.get(piece.piece_id, {}),
                    **_sentences(piece, own_pairs.get(piece.piece_id, {})),
                }
                for piece in transcript.pieces
            ],
        }
        for transcript in transcripts_of(pieces).values()
    ]
    return {"videos": videos, "sourceFolders": [_relative_url(folder, root.as_uri()), folder] if sources else []}


def describe_reviews(applied: Iterable[Applied], unapplied: Iterable[Unapplied]) -> dict[str, dict[str, Any]]:
    """By `piece_id`, and within each table by position: what the workspace holds of decisions."""
    reviews: dict[str, dict[str, Any]] = defaultdict(lambda: {"verdicts": {}, "known": {}, "disputes": {}})
    for each in applied:
        reviews[each.piece_id]["verdicts"][each.position] = each.correction.verdict
        reviews[each.piece_id]["known"][each.position] = _stamps(each.opinions)
    for waiting in unapplied:
        if waiting.home:
            piece_id, position = waiting.home
            reviews[piece_id]["known"][position] = _stamps(waiting.opinions)
            reviews[piece_id]["disputes"][position] = waiting.reason if waiting.is_disputed else None
    return reviews


def _stamps(decisions: Iterable[Correction]) -> list[str]:
    """As the page itself writes times."""
    return [each.stamp.isoformat(timespec="milliseconds").replace("+00:00", "Z") for each in decisions]


def _withheld(placement: Placement, piece: Piece) -> dict[str, Any]:
    return {"span": astuple(placement.span.shifted(piece.offset)), "confidence": _rounded_down(placement.confidence)}


def _rounded_down(confidence: float | None) -> float | None:
    return confidence and int(confidence * 10_000) / 10_000


def _sentences(piece: Piece, pairs: Mapping[int, Pair]) -> dict[str, Any]:
    """A row for each sentence, with or without a pair. What all ids or clips begin with is given once."""
    id_prefix = commonprefix([pair.id for pair in pairs.values()])
    clip_prefix = commonprefix([pair.clip for pair in pairs.values() if pair.clip])
    captions = [(sentence.index, sentence.text, sentence.cue) for sentence in piece.sentences]
    rows = []
    for index, text, cue in captions or [(index, "", None) for index in pairs]:
        row: list[object] = [text, cue and (cue.start + piece.offset, cue.end + piece.offset)]
        if pair := pairs.get(index):
            row += [
                (to_frames(pair.start), to_frames(pair.end)),
                _rounded_down(pair.confidence),
                pair.id.removeprefix(id_prefix),
                pair.clip and pair.clip.removeprefix(clip_prefix),
            ]
        rows.append(row)
    return {"captioned": bool(captions), "idPrefix": id_prefix, "clipPrefix": clip_prefix, "sentences": rows}


def _source(clip: Clip, folder: str) -> list[object]:
    assert clip.video
    url = clip.video.path.as_uri().removeprefix(folder)
    return [url, clip.span.start, clip.span.length, clip.box and astuple(clip.box)]


def _relative_url(url: str, base: str) -> str:
    """Lets the workspace and the videos move together."""
    return "./" + relpath(url.removeprefix("file:"), base.removeprefix("file:"))


def _evidence(timeline: Sequence[int], frames: int) -> str:
    """A byte for each point, in base64. Short pieces come with more points than the page can show."""
    values = np.array(timeline, np.uint8)
    if len(values) > (points := max(frames // _FRAMES_PER_POINT, 1)):
        values = np.maximum.reduceat(values, np.arange(points) * len(values) // points)
    return base64.b64encode(values.tobytes()).decode()


def write_report(workspace: Workspace) -> None:
    pieces, log, pairs = read_pieces(workspace), read_corrections(workspace), list(read_pairs(workspace))
    applied, unapplied = resolve(log, pieces)
    evaluation, estimate, provenance = read_evaluation(workspace), read_estimate(workspace), read_provenance(workspace)
    later = {stage: rows for stage, rows in read_rejected(workspace).items() if stage in LATER_STAGES}
    corpus, reviews = workspace.recall("corpus", BuildOptions), describe_reviews(applied, unapplied)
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
