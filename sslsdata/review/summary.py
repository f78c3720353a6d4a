"""The closing summary of the main job: what was made, where it is, and how far to trust it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sslsdata.alignment.metrics import SURE
from sslsdata.corpus.speech import suggest_speech
from sslsdata.messages import counted
from sslsdata.review.estimate import headline, read_estimate
from sslsdata.review.report import commands_by_video
from sslsdata.store.corrections import describe_waiting
from sslsdata.store.pairs import VerdictRow, read_pairs, read_provenance, read_verdicts
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import describe_rejections, read_left_out
from sslsdata.store.workspace import Workspace

_BUILT_IN_ALONE = "the built-in scorer"
_VERDICTS = {
    "confirmed": "Cues confirmed",
    "repaired": "Cues repaired",
    "speech-timed": "Timed by the speech",
    "unconfirmed": "Cues unconfirmed",
    "untimed": "No cue times",
    "contradicted": "Captions contradicted",
    "no signer": "No signer",
}
# These need no advice only where a source matches the captions' content.
_DOUBTFUL = ("unconfirmed", "untimed")


def summarise_pairs(workspace: Workspace, computed: Mapping[str, int]) -> tuple[str, ...]:
    pairs, provenance = list(read_pairs(workspace)), read_provenance(workspace)
    rejected = read_left_out(workspace)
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
    if provenance.calibration:
        lines.append(f"Confidences are calibrated to this corpus, by {provenance.calibration.answers:,} judged pairs.")
    lines += [f"{provenance.length_bias}."] if provenance.length_bias else []
    verdicts = read_verdicts(workspace)
    lines += describe_verdicts(verdicts, commands_by_video(workspace, verdicts)) + suggest_speech(
        workspace, verdicts, rejected
    )
    lines += describe_waiting_corrections(workspace)
    lines += ["", f"Pairs:     {workspace.shown('pairs.parquet')}"]
    if any(pair.clip for pair in pairs):
        lines.append(f"Clips:     {workspace.shown('clips')}")
    if verdicts:
        lines.append(f"Verdicts:  {workspace.shown('verdicts.parquet')}")
    lines += [f"Rejected:  {workspace.shown('rejected.parquet')}", f"Report:    {workspace.shown('report.html')}"]
    if (estimate := read_estimate(workspace)) and estimate.is_current:
        lines += ["", headline(estimate), f"{workspace.command('evaluate')} gives it by threshold."]
    elif provenance.scorer.removesuffix(", the speech") == _BUILT_IN_ALONE and any(
        row.advice and row.verdict != "no signer" for row in verdicts
    ):
        command = workspace.command("segment-corpus --spotter asl")
        lines += [
            "",
            f"Next, let the signs confirm the cuts: {command}",
            "That needs real video and the pose extra, and is for academic use only.",
            "For another sign language, give --spotter a folder of its signs.",
        ]
    elif pairs:
        lines += ["", f"Next, measure how many pairs are right: {workspace.command('sample 100')}"]
    return tuple(lines)


def describe_verdicts(verdicts: Sequence[VerdictRow], commands: Mapping[str, str]) -> list[str]:
    """A line for each kind of verdict with an example, and what to do about it."""
    kinds: dict[tuple[str, str], list[VerdictRow]] = defaultdict(list)
    for row in verdicts:
        kinds[row.verdict, row.advice].append(row)
    lines = []
    for (verdict, advice), rows in sorted(kinds.items(), key=lambda kind: list(_VERDICTS).index(kind[0][0])):
        detail = rows[0].detail and f" ({'for example, ' * (len(rows) > 1)}{rows[0].detail})"
        title = _VERDICTS[verdict] + ", but placed by their words" * (not advice and verdict in _DOUBTFUL)
        lines += [f"  {title}: {_some(rows)}{detail}.", *([f"    {advice}"] if advice else [])]
        lines += [
            f"    If only the times of one are wrong: {commands[row.video]}" for row in rows if row.video in commands
        ][:1]
    for name in sorted({name for row in verdicts for name in row.set_aside}):
        if len(rows := [row for row in verdicts if name in row.set_aside]) < len(verdicts):
            lines.append(f"  Set aside for {_some(rows)}, whose captions it does not explain: the {name}.")
    return lines


def _some(rows: Sequence[VerdictRow]) -> str:
    others = len({row.video for row in rows}) - 1
    return rows[0].video + (f" and {counted(others, 'other')}" if others else "")


def describe_waiting_corrections(workspace: Workspace) -> list[str]:
    return [f"{waiting}."] if (waiting := describe_waiting(workspace, read_pieces(workspace))) else []
