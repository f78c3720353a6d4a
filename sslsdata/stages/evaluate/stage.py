"""evaluate: the pairs against true times, beside the blind baseline."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from sslsdata.captions.tables import read_table
from sslsdata.errors import BadFileError, UsageError
from sslsdata.outcome import counted
from sslsdata.records import Piece, Span, normal_text, to_seconds
from sslsdata.segmentation.metrics import SURE, Comparison, Scores, Timed, score
from sslsdata.segmentation.proportional import proportional_spans
from sslsdata.stages.evaluate.options import EvaluateOptions
from sslsdata.store.evaluation import Evaluation, write_evaluation
from sslsdata.store.pairs import read_pairs, read_provenance, require_current_pairs
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace

_COLUMNS = {"video": ["video"], "start": ["start"], "end": ["end"], "text": ["text", "sentence"]}
_ROWS = {
    "pair_accuracy_50": ("pair accuracy, IoU 0.5", ".1f"),
    "pair_accuracy_75": ("pair accuracy, IoU 0.75", ".1f"),
    "mean_iou": ("mean IoU", ".3f"),
    "median_edge_error_s": ("median edge error, s", ".2f"),
    "f1_10": ("F1@10", ".1f"),
    "f1_25": ("F1@25", ".1f"),
    "f1_50": ("F1@50", ".1f"),
    "ser": ("SER", ".3f"),
    "precision": ("precision", ".1f"),
    "precision_of_surer_half": ("precision of the surer half", ".1f"),
    "mean_confidence": ("mean confidence", ".1f"),
    "sure_share": (f"share with confidence {SURE}+", ".1f"),
    "sure_precision": ("precision of those", ".1f"),
}
_BAR_WIDTH = 40


def evaluate_pairs(workspace: Workspace, options: EvaluateOptions) -> Evaluation:
    """Labels may have trained the checkpoint, so its pairs are scored on the test split unless another is named."""
    pieces = read_pieces(workspace)
    require_current_pairs(workspace, pieces)
    split = options.split or ("test" if read_provenance(workspace).checkpoint and not options.truth else "all")
    chosen = [piece for piece in pieces if split in ("all", piece.split)]
    if not chosen:
        raise UsageError(f"The corpus has no piece in the split {split}. Choose another with --split, or --split all.")

    def unit(piece: Piece) -> str:
        return piece.video if options.truth else piece.piece_id

    if options.truth:
        truth = _read_truth(options.truth, {piece.video for piece in pieces})
        if split != "all":
            truth = {piece.video: truth[piece.video] for piece in chosen if piece.video in truth}
    else:
        truth = _timed(chosen, unit, lambda piece: [sentence.label for sentence in piece.sentences])
    if not any(truth.values()):
        raise UsageError(
            "There are no true times to score against. Give a table of video, start, end and text with --truth, "
            "or build the corpus with `sslsdata build-benchmark --labelled`."
        )
    units = {piece.piece_id: unit(piece) for piece in chosen}
    predicted, corrected = defaultdict(list), 0
    for pair in read_pairs(workspace):
        if units.get(pair.piece_id) in truth:
            predicted[units[pair.piece_id]].append(Timed(normal_text(pair.text), pair.start, pair.end, pair.confidence))
            corrected += pair.corrected
    blind = _timed(chosen, unit, lambda piece: proportional_spans(piece.texts, piece.frames))
    cues = _timed(chosen, unit, lambda piece: piece.cues)

    def scored(spans: Mapping[str, Sequence[Timed]]) -> Scores:
        return score([Comparison(spans.get(name, ()), true) for name, true in truth.items()])

    scores = scored(predicted)
    source = options.truth.name if options.truth else "the corpus's labels"
    notes = [f"{counted(scores.sentences, 'sentence')} of {source}, split: {split}.", *_absences(truth, blind)]
    if corrected:
        notes.append(f"Corrected in review, and scored as they now stand: {counted(corrected, 'pair')}.")
    evaluation = Evaluation(scores, scored(blind), scored(cues) if cues else None, tuple(notes))
    write_evaluation(workspace, evaluation)
    return evaluation


def describe_evaluation(evaluation: Evaluation) -> list[str]:
    named = {"pairs": evaluation.pairs, "blind": evaluation.blind, "cues": evaluation.cues}
    columns = {name: scores for name, scores in named.items() if scores}
    lines = [*evaluation.notes, "", " " * 28 + "".join(f"{name:>9}" for name in columns)]
    for field, (title, layout) in _ROWS.items():
        values = [getattr(scores, field) for scores in columns.values()]
        if values[0] is not None:
            lines.append(f"{title:<28}" + "".join(f"{'-' if v is None else format(v, layout):>9}" for v in values))
    if evaluation.pairs.precision_by_share_kept:
        lines += ["", f"Keeping the surest pairs (blind: {evaluation.blind.precision:.1f} at any share):"]
        lines.append("kept  confidence  precision")
        for kept in evaluation.pairs.precision_by_share_kept:
            bar = "#" * round(kept.precision / 100 * _BAR_WIDTH)
            lines.append(f"{kept.share:>3.0f}%  {kept.confidence:>9.2f}+  {kept.precision:>9.1f}  {bar}")
    return lines


def _timed(
    pieces: Iterable[Piece], unit: Callable[[Piece], str], spans_of: Callable[[Piece], Sequence[Span | None]]
) -> dict[str, list[Timed]]:
    timed = defaultdict(list)
    for piece in pieces:
        for sentence, span in zip(piece.sentences, spans_of(piece), strict=True):
            if span:
                start, end = to_seconds(span.start + piece.offset), to_seconds(span.end + piece.offset)
                timed[unit(piece)].append(Timed(normal_text(sentence.text), start, end))
    return dict(timed)


def _read_truth(path: Path, videos: set[str]) -> dict[str, list[Timed]]:
    """A row without times is a caption that is never signed."""
    known = {normal_text(video): video for video in videos}
    truth: dict[str, list[Timed]] = {}
    try:
        for row in read_table(path, required=_COLUMNS):
            name = normal_text(row["video"]).replace("\\", "/")
            name = known.get(name) or known.get(name.rpartition(".")[0], name)
            if name not in videos and not row["text"]:  # A total or a note below the table.
                continue
            sentences = truth.setdefault(name, [])
            if row["start"] or row["end"]:
                sentences.append(Timed(normal_text(row["text"]), row.seconds("start"), row.seconds("end")))
                if sentences[-1].end <= sentences[-1].start:
                    raise BadFileError(f"line {row.line}: the end, {row['end']}, is not after the start")
    except BadFileError as error:
        raise UsageError(f"--truth {path}: {error}") from None
    if truth and videos and not truth.keys() & videos:
        raise UsageError(
            f"No video of {path} is in the workspace. "
            f"The table has names such as {next(iter(truth))!r}, and the workspace such as {min(videos)!r}."
        )
    return truth


def _absences(truth: Mapping[str, Sequence[Timed]], present: Mapping[str, Sequence[Timed]]) -> list[str]:
    """True sentences that the corpus does not hold score zero for every method, which would otherwise puzzle."""
    notes = []
    if videos := [name for name in truth if name not in present]:
        notes.append(f"Not in the corpus, and scored as zero: {counted(len(videos), 'video')}, such as {videos[0]}.")
    held = {(name, each.text) for name, sentences in present.items() for each in sentences}
    if texts := [
        each.text for name in truth if name in present for each in truth[name] if (name, each.text) not in held
    ]:
        notes.append(
            f"Not among the captions, and scored as zero: {counted(len(texts), 'sentence')}, such as {texts[0]!r}. "
            "If each cue is one true sentence, cut with --keep-cues."
        )
    return notes
