"""The closing summary of the main job: what was made, where it is, and how far to trust it."""

import textwrap
from collections.abc import Mapping

from sslsdata.corrections.log import read_corrections, unapplied_corrections
from sslsdata.outcome import counted
from sslsdata.segmentation.builtin import measured_accuracy
from sslsdata.segmentation.metrics import SURE
from sslsdata.store.pairs import read_pairs, read_provenance
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import describe_rejections, read_rejected
from sslsdata.store.workspace import Workspace

_LINE_WIDTH = 100


def summarise_pairs(workspace: Workspace, computed: Mapping[str, int]) -> tuple[str, ...]:
    pairs, provenance = list(read_pairs(workspace)), read_provenance(workspace)
    rejected = [row for rows in read_rejected(workspace).values() for row in rows]
    left_out = counted(sum(row.text is not None for row in rejected), "sentence")
    videos = counted(len({pair.video for pair in pairs}), "video")
    minutes = sum(pair.end - pair.start for pair in pairs) / 60
    lines = [
        f"{counted(len(pairs), 'pair')} ({minutes:,.1f} min) from {videos}; {left_out} rejected.",
        *describe_rejections(rejected),
        f"This run scored {counted(computed['scores'], 'video')}, cut {computed['cuts']:,} "
        f"and wrote {counted(computed['clips'], 'clip')}.",
    ]
    if pairs and provenance.decoder == "align":
        confidences = [pair.confidence for pair in pairs if pair.confidence is not None] or [0.0]
        sure = counted(sum(confidence >= SURE for confidence in confidences), "pair")
        lines.append(f"Mean confidence is {sum(confidences) / len(confidences):.2f}, with {sure} at {SURE} or more.")
    lines += describe_waiting_corrections(workspace)
    lines += ["", f"Pairs:     {workspace.shown('pairs.parquet')}"]
    if any(pair.clip for pair in pairs):
        lines.append(f"Clips:     {workspace.shown('clips')}")
    lines += [f"Rejected:  {workspace.shown('rejected.parquet')}", f"Report:    {workspace.shown('report.html')}"]
    if pairs and provenance.decoder in ("align", "segopt") and not provenance.checkpoint:
        lines += ["", *textwrap.wrap(_builtin_accuracy(), _LINE_WIDTH)]
    return tuple(lines)


def describe_waiting_corrections(workspace: Workspace) -> list[str]:
    waiting = unapplied_corrections(workspace, read_pieces(workspace)) if read_corrections(workspace) else []
    return [f"{counted(len(waiting), 'correction')} cannot be applied now, such as {waiting[0]}"] if waiting else []


def _builtin_accuracy() -> str:
    accuracy = measured_accuracy()
    plain, cued = accuracy["without_cues"], accuracy["with_cues"]
    return (
        f"The built-in scorer sees only motion and rest. On {plain.sentences} real sentences in one-minute videos, "
        f"it got {plain.pair_accuracy:.0f}% of clips right without caption times "
        f"(blind: {plain.baseline_pair_accuracy:.0f}%) and {cued.pair_accuracy:.0f}% with them "
        f"(cutting at the cues: {cued.baseline_pair_accuracy:.0f}%). Long videos without times fare far worse. "
        "A trained model is the way to better: see `sslsdata train --help`."
    )
