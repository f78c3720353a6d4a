"""Writes report.html: each video's pairs, the precision by threshold, and the causes of rejections."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple
from posixpath import commonprefix, relpath
from typing import Any

import numpy as np

from sslsdata.alignment.metrics import as_typed, steps_of, threshold_between
from sslsdata.alignment.placement import Placement
from sslsdata.corpus.options import BuildOptions
from sslsdata.messages import shell_words
from sslsdata.records import Clip, Pair, Piece, Rejection, grouped, to_frames
from sslsdata.review.estimate import Estimate, describe_agreement, headline, read_estimate
from sslsdata.review.evaluation import OUTPUT_OPTIONS, Evaluation, read_evaluation
from sslsdata.review.pages import render_page
from sslsdata.scorers.cuts import SegmentOptions
from sslsdata.store.cache import Cache
from sslsdata.store.corrections import (
    REMARKS,
    Applied,
    Correction,
    Finder,
    Unapplied,
    Wait,
    describe_opinions,
    in_effect,
    read_corrections,
    resolve,
)
from sslsdata.store.files import write_text
from sslsdata.store.keys import key_of
from sslsdata.store.pairs import VerdictRow, has_current_pairs, read_pairs, read_provenance, read_verdicts
from sslsdata.store.parquet import read_rows
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import LATER_STAGES, group_rejections, read_left_out, read_rejected
from sslsdata.store.signs import read_sign_plots
from sslsdata.store.workspace import DEMO_FOLDER, Workspace

_LATER_TITLES = {"extract-features": "Videos that lack features", "tokenize-signs": "Videos that lack sign tokens"}
_FRAMES_PER_POINT = 5


def describe_causes(rejections: Iterable[Rejection]) -> list[dict[str, Any]]:
    """Returns the rejections in groups, each with its remedy. Failures come first, and then the most common."""
    groups, labels = group_rejections(rejections, lambda row: row.code), {True: "failed", False: "left out"}
    return [_group(labels[rows[0].failed], rows[0].code.heading, rows[0].code.remedy, rows) for rows in groups]


def describe_troubles(later: Mapping[str, Sequence[Rejection]], unapplied: Sequence[Unapplied]) -> list[dict[str, Any]]:
    """What is amiss, though it cost no pair. `later` holds the failures of commands that follow the cut."""
    groups = []
    for cause in Wait:
        waiting = (each for each in unapplied if each.cause is cause)
        rows = [Rejection(each.correction.video, each.correction.text, each.reason) for each in waiting]
        remedy = f"{cause.remedy} `sslsdata import-corrections --take-back ID` withdraws one."
        groups.append(_group("waiting", f"Corrections that wait, since {cause.reason}", remedy, rows))
    for stage, failures in later.items():
        remedy = f"Their pairs are not affected. Run `sslsdata {stage}` again."
        groups.append(_group(stage, _LATER_TITLES[stage], remedy, failures))
    return [group for group in groups if group["rows"]]


def _group(label: str, title: str, remedy: str, rows: Sequence[Rejection]) -> dict[str, Any]:
    return {"label": label, "title": title, "remedy": remedy, "rows": [(r.video, r.text, r.reason) for r in rows]}


def describe_precision(
    pairs: Sequence[Pair], floor: float | None, evaluation: Evaluation | None, estimate: Estimate | None
) -> dict[str, Any]:
    """Each point has its `threshold`, the `pairs` that it keeps of the `total`, and their `precision`."""
    if evaluation and (measured := evaluation.pairs.precision_by_share_kept):
        kind, total, points = "measured", evaluation.pairs_in_all, {kept.confidence: asdict(kept) for kept in measured}
    elif estimate and estimate.by_threshold:
        kind, total = "sampled", estimate.population
        points = {row.threshold: asdict(row) | {"pairs": row.keeps} for row in estimate.by_threshold}
    else:
        # If the confidences are true chances, their mean over the pairs kept is the precision.
        confidences = [pair.confidence for pair in pairs if pair.confidence is not None]
        ranked, kind, total, points = np.sort(confidences)[::-1], "expected", len(pairs), {}
        for step in steps_of(confidences):
            point = {"pairs": step.pairs, "precision": 100 * ranked[: step.pairs].mean()}
            points[threshold_between(step.least, step.below, floor)] = point
    return {
        "kind": kind,
        "total": total,
        "points": [point | {"threshold": as_typed(at)} for at, point in points.items()],
    }


def describe_sample(estimate: Estimate) -> dict[str, Any]:
    agreement, notes = estimate.agreement and describe_agreement(estimate.agreement), estimate.notes
    return {"headline": headline(estimate), "agreement": agreement, "notes": notes, "is_current": estimate.is_current}


def describe_verdicts(verdicts: Iterable[VerdictRow], commands: Mapping[str, str]) -> list[dict[str, Any]]:
    """Those with advice come last, since the page shows the last of a video in several pieces."""
    shown = ("video", "verdict", "detail", "advice", "is_borne_out", "set_aside")
    return [
        {name: getattr(row, name) for name in shown}
        | {"lags": row.lag_seconds and (min(row.lag_seconds), max(row.lag_seconds)), "command": commands.get(row.video)}
        for row in sorted(verdicts, key=lambda row: bool(row.advice))
    ]


def describe_videos(
    workspace: Workspace, finder: Finder, pairs: Iterable[Pair], tables: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    """Each video with its pieces and sentences. `tables` has, by `piece_id`, more for the page to know of each."""
    own_pairs = grouped((pair.piece_id, pair) for pair in pairs)
    transcripts, timelines = finder.transcripts.values(), Cache(workspace, "report").read("timelines") or {}
    clips = (clip for transcript in transcripts for piece in transcript.pieces for clip in piece.clips)
    urls = {clip.video.path: clip.video.path.as_uri() for clip in clips if clip.video}
    folder = commonprefix(list(urls.values())).rpartition("/")[0]

    def source(clip: Clip) -> list[object]:
        assert clip.video
        path = urls[clip.video.path].removeprefix(folder)
        return [path, clip.span.start, clip.span.length, clip.box and astuple(clip.box)]

    def described(piece: Piece) -> dict[str, Any]:
        return {
            "start": piece.offset,
            "end": piece.offset + piece.frames,
            "sources": list(map(source, piece.clips)) if piece.has_video else [],
            "evidence": _evidence(timelines.get(piece.piece_id, ()), piece.frames),
            **tables.get(piece.piece_id, {}),
            **_sentences(piece, {pair.index: pair for pair in own_pairs[piece.piece_id]}),
        }

    videos = [
        {"name": each.video, "recording": each.recording, "frames": each.frames, "copyOf": each.pieces[0].duplicate_of}
        | {"pieces": list(map(described, each.pieces))}
        for each in transcripts
    ]
    # The relative one lets the workspace and the videos move together.
    relative = "./" + relpath(folder.removeprefix("file:") or "/", workspace.root.as_uri().removeprefix("file:"))
    return {"videos": videos, "sourceFolders": [relative, folder] if urls else []}


def describe_reviews(
    workspace: Workspace, finder: Finder, log: Sequence[Correction], decided: Iterable[Applied | Unapplied]
) -> dict[str, dict[str, dict[int, Any]]]:
    """By `piece_id`, name and position: the decisions, notes and edits that the workspace holds, and withheld spans."""
    tables: dict[str, dict[str, dict[int, Any]]] = defaultdict(lambda: defaultdict(dict))
    for each in decided:
        if home := (each.piece_id, each.position) if isinstance(each, Applied) else each.home:
            own, position = tables[home[0]], home[1]
            own["known"][position] = [row.stamp.isoformat(timespec="milliseconds")[:-6] + "Z" for row in each.opinions]
            if isinstance(each, Applied):
                own["verdicts"][position] = each.correction.verdict
            elif each.cause is Wait.DISPUTED:
                own["disputes"][position] = describe_opinions(each.opinions)
    for row in in_effect(log):
        if row.verdict in REMARKS and not isinstance(found := finder.find(row), Wait):
            piece, position = found[0].homes[found[1]]
            if row.verdict == "noted":
                tables[piece.piece_id]["notes"].setdefault(position, {})[row.reviewer or "the owner"] = row.note
            else:
                tables[piece.piece_id]["edits"].setdefault(position, " ".join([row.text or "", *row.joins]))
    withheld = Cache(workspace, "report", dict[str, dict[int, Placement]]).read("withheld") or {}
    for name, placements in withheld.items():
        tables[name]["withheld"] = {
            position: [each.span.start, each.span.end, _rounded_down(each.confidence)]
            for position, each in placements.items()
        }
    return tables


def describe_words(workspace: Workspace) -> dict[str, list[tuple[str, int, int, float]]]:
    """By pair id, the words that a spotter found: each with its first and last frame in the video, and its score."""
    words = defaultdict(list)
    for row in read_rows(path) if (path := workspace.root / "words.parquet").is_file() else ():
        words[row["id"]].append((row["word"], to_frames(row["start"]), to_frames(row["end"]), round(row["score"], 2)))
    return words


def _cut_again(workspace: Workspace, option: str) -> str:
    """The command that repeats the last cut with one more option."""
    cut = workspace.recall("cut", SegmentOptions)
    kept = [typed for name, typed in (cut.as_typed() if cut else {}).items() if name in OUTPUT_OPTIONS]
    return " ".join([shell_words("sslsdata", "segment-corpus", "-w", workspace.root), *kept, option])


def commands_by_video(workspace: Workspace, verdicts: Iterable[VerdictRow]) -> dict[str, str]:
    """For each video whose cues may be at fault, the command that cuts it without them.

    That would not help where the captions' words already placed the sentences, or were not found in the video.
    """
    doubted = {row.video for row in verdicts if row.verdict == "contradicted" and row.advice and not row.set_aside}
    pieces = read_pieces(workspace) if doubted else []
    cued = (piece.video for piece in pieces if piece.video in doubted and any(piece.cues))
    return {video: _cut_again(workspace, f"--ignore-cue-times-of={shell_words(video)}") for video in cued}


def spotter_option(workspace: Workspace, verdicts: Iterable[VerdictRow]) -> str | None:
    """The option that adds the spotter, if some video is in doubt and nothing has read its signs."""
    cut = workspace.recall("cut", SegmentOptions)
    if not cut or cut.spotter or cut.spottings or cut.scores or read_provenance(workspace).checkpoint:
        return None
    doubted = {row.video for row in verdicts if row.advice and row.verdict != "no signer"}
    languages = {one.origin.sign_language for one in read_pieces(workspace) if one.has_video and one.video in doubted}
    return f"--spotter {'asl' if languages & {'ase', None} else 'FOLDER'}" if languages else None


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


def _evidence(timeline: Sequence[int], frames: int) -> str:
    """A byte for each point, in base64. Short pieces come with more points than the page can show."""
    values = np.array(timeline, np.uint8)
    if len(values) > (points := max(frames // _FRAMES_PER_POINT, 1)):
        values = np.maximum.reduceat(values, np.arange(points) * len(values) // points)
    # Scorers differ in scale, so the piece's own range fills the byte.
    scaled = np.interp(values, (values.min(initial=255), values.max(initial=0)), (0, 255))
    return base64.b64encode(scaled.astype(np.uint8).tobytes()).decode()


def write_report(workspace: Workspace, *, notes: Sequence[str] | None = None) -> None:
    """`notes` say what the readers assumed about the corpus's files. Without them, the last ones are shown again."""
    if notes is not None:
        Cache(workspace, "notes").write("corpus", notes)
    pieces, log, pairs = read_pieces(workspace), read_corrections(workspace), read_pairs(workspace)
    finder, (applied, unapplied) = Finder(pieces, log), resolve(log, pieces)
    evaluation, estimate, provenance = read_evaluation(workspace), read_estimate(workspace), read_provenance(workspace)
    later = {stage: rows for stage, rows in read_rejected(workspace).items() if stage in LATER_STAGES}
    corpus, cut = workspace.recall("corpus", BuildOptions), workspace.recall("cut", SegmentOptions)
    options = [typed for each in (cut, corpus) if each for typed in each.as_typed().values()]
    verdicts = read_verdicts(workspace)
    is_demo = bool(corpus and corpus.root.is_relative_to(workspace.root / DEMO_FOLDER))
    spotter = not is_demo and spotter_option(workspace, verdicts)
    data = {
        "name": workspace.root.name,
        "workspace": shell_words(workspace.root),
        # Browsers give all local files one storage, in which each workspace needs its own corner.
        "storageKey": key_of("report", str(workspace.root))[:12],
        "synthetic": is_demo,
        "provenance": {name: getattr(provenance, name) for name in ("decoder", "scorer", "length_bias")},
        "verdicts": describe_verdicts(verdicts, commands_by_video(workspace, verdicts)),
        "spotterCommand": spotter and _cut_again(workspace, spotter),
        "options": [typed for typed in options if not typed.endswith(" none")],
        "notes": Cache(workspace, "notes").read("corpus") or [],
        "words": describe_words(workspace),
        "evaluation": evaluation,
        "estimate": estimate and describe_sample(estimate),
        "precision": describe_precision(pairs, provenance.min_confidence, evaluation, estimate),
        "rejected": describe_causes(read_left_out(workspace)),
        "troubles": describe_troubles(later, unapplied),
        "signs": read_sign_plots(workspace),
        "imported": sorted({round(row.stamp.timestamp() * 1000) for row in log}),
        **describe_videos(workspace, finder, pairs, describe_reviews(workspace, finder, log, [*applied, *unapplied])),
    }
    write_text(workspace.root / "report.html", render_page(data))


def refresh_report(workspace: Workspace) -> None:
    """For commands that change what the page shows, and may also run before the first cut."""
    if has_current_pairs(workspace):
        write_report(workspace)
