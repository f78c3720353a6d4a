"""The closing summary of the main job: what was made, what needs attention, and what to do next."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sslsdata.alignment.metrics import SURE
from sslsdata.corpus.speech import suggest_speech
from sslsdata.messages import Outcome, counted, first_of
from sslsdata.records import Pair, Piece, grouped
from sslsdata.review.estimate import headline, read_estimate
from sslsdata.review.report import commands_by_video, spotter_option
from sslsdata.review.samples import read_samples
from sslsdata.store.corrections import describe_waiting
from sslsdata.store.pairs import VerdictRow, read_pairs, read_provenance, read_verdicts
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import describe_rejections, read_left_out
from sslsdata.store.workspace import Workspace

# With so many reviewed pairs, a video has been checked.
_FEW_PAIRS = 2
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


def summarise_pairs(workspace: Workspace, computed: Mapping[str, int]) -> Outcome:
    pairs, provenance = read_pairs(workspace), read_provenance(workspace)
    pieces, verdicts, rejected = read_pieces(workspace), read_verdicts(workspace), read_left_out(workspace)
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
        high = counted(sum(confidence >= SURE for confidence in confidences), "pair")
        lines.append(f"Mean confidence is {sum(confidences) / len(confidences):.2f}, with {high} at {SURE} or more.")
    if provenance.calibration:
        lines.append(f"Confidences are calibrated to this corpus, by {provenance.calibration.answers:,} judged pairs.")
    lines += [f"{provenance.length_bias}."] if provenance.length_bias else []
    reviewed, every = Counter(pair.video for pair in pairs if pair.corrected), Counter(pair.video for pair in pairs)
    checked = {video for video, count in reviewed.items() if count >= min(_FEW_PAIRS, every[video])}
    doubted = [row for row in verdicts if row.advice and (row.video not in checked or row.verdict == "contradicted")]
    lines += _describe_verdicts(verdicts, {row.video for row in doubted}, commands_by_video(workspace, doubted))
    lines += suggest_speech(workspace, verdicts, rejected)
    lines += [f"{waiting}."] if (waiting := describe_waiting(workspace, pieces)) else []
    lines += ["", f"Pairs:     {workspace.shown('pairs.parquet')}"]
    lines += [f"Clips:     {workspace.shown('clips')}"] * any(pair.clip for pair in pairs)
    lines += [f"Rejected:  {workspace.shown('rejected.parquet')}"] * bool(rejected)
    lines += [f"Report:    {workspace.shown('report.html')}", ""]
    next_step = _next_step(workspace, pieces, pairs, doubted) if pairs else ""
    return Outcome(tuple(lines), computed=computed, next_step=next_step)


def _next_step(
    workspace: Workspace, pieces: Sequence[Piece], pairs: Sequence[Pair], doubted: Sequence[VerdictRow]
) -> str:
    """The first step that this corpus allows, and that the user has not taken."""
    command, method = workspace.command, read_provenance(workspace).method
    export, has_video = command("export webdataset training-set"), any(piece.has_video for piece in pieces)
    if (estimate := read_estimate(workspace)) and estimate.is_current:
        return f"{headline(estimate)}\nNext, choose a threshold with {command('evaluate')}, and add it to {export}"
    if any(sample.is_random and sample.method == method for sample in read_samples(workspace)):
        return f"Next, import the files that the sample's reviewers save: {command('import-corrections FILE')}"
    if option := spotter_option(workspace, doubted):
        spotter = command(f"segment-corpus {option}")
        return (
            f"Next, let the signs confirm the cuts: {spotter}\n--spotter takes asl, or a folder of another sign "
            "language's signs. It needs the pose extra, and is for academic use only."
        )
    if any(sentence.label for piece in pieces for sentence in piece.sentences):
        return f"Next, score the pairs against the labels: {command('evaluate')}"
    if has_video and not all(pair.corrected for pair in pairs):
        return f"Next, measure how many pairs are right: {command('sample 100')}"
    return f"Next, export the pairs: {export}"


def _describe_verdicts(verdicts: Sequence[VerdictRow], doubted: set[str], commands: Mapping[str, str]) -> list[str]:
    """A line for each kind of verdict with an example, and what to do about it while any such video is `doubted`."""
    ranked = sorted(verdicts, key=lambda row: (list(_VERDICTS).index(row.verdict), row.video not in doubted))
    lines = []
    for (verdict, advice), rows in grouped(((row.verdict, row.advice), row) for row in ranked).items():
        detail = rows[0].detail and f" ({'for example, ' * (len(rows) > 1)}{rows[0].detail})"
        title = _VERDICTS[verdict] + ", but placed by their words" * (not advice and verdict in _DOUBTFUL)
        lines.append(f"  {title}: {first_of(row.video for row in rows)}{detail}.")
        lines += [f"    {advice}"] * bool(advice and rows[0].video in doubted)
        if command := next((commands[row.video] for row in rows if row.video in commands), None):
            lines.append(f"    If only the times of one are wrong: {command}")
    for name in sorted({name for row in verdicts for name in row.set_aside}):
        if len(videos := [row.video for row in verdicts if name in row.set_aside]) < len(verdicts):
            lines.append(f"  Set aside for {first_of(videos)}, whose captions it does not explain: the {name}.")
    return lines
