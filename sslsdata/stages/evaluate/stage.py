"""evaluate: the pairs against true times, beside the blind baseline."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sslsdata.captions.notes import taking_notes
from sslsdata.corpora.folder.truth import read_truth
from sslsdata.errors import UsageError
from sslsdata.outcome import counted
from sslsdata.records import Piece, Span, normal_text, to_seconds
from sslsdata.segmentation.metrics import SURE, Comparison, Scores, Timed, match_sentences, score
from sslsdata.segmentation.proportional import proportional_spans
from sslsdata.stages.evaluate.options import EvaluateOptions
from sslsdata.store.evaluation import Evaluation, write_evaluation
from sslsdata.store.pairs import read_pairs, read_provenance, require_current_pairs
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace

_ROWS = {
    "pair_accuracy_50": ("pair accuracy, IoU 0.5", ".1f"),
    "pair_accuracy_75": ("pair accuracy, IoU 0.75", ".1f"),
    "mean_iou": ("mean IoU", ".3f"),
    "median_edge_error_s": ("median edge error, s", ".2f"),
    "mean_start_offset_s": ("start offset, mean, s", "+.2f"),
    "median_start_offset_s": ("start offset, median, s", "+.2f"),
    "mean_end_offset_s": ("end offset, mean, s", "+.2f"),
    "median_end_offset_s": ("end offset, median, s", "+.2f"),
    "frame_accuracy": ("frame accuracy", ".1f"),
    "alignment_f1_10": ("alignment F1@10, same sentence", ".1f"),
    "alignment_f1_25": ("alignment F1@25, same sentence", ".1f"),
    "alignment_f1_50": ("alignment F1@50, same sentence", ".1f"),
    "f1_10": ("segment F1@10, text ignored", ".1f"),
    "f1_25": ("segment F1@25, text ignored", ".1f"),
    "f1_50": ("segment F1@50, text ignored", ".1f"),
    "ser": ("SER", ".3f"),
    "precision": ("precision", ".1f"),
    "precision_of_surer_half": ("precision of the surer half", ".1f"),
    "mean_confidence": ("mean confidence", ".1f"),
    "sure_share": (f"share with confidence {SURE}+", ".1f"),
    "sure_precision": ("precision of those", ".1f"),
}
_LEGEND = (
    "Alignment F1 and frame accuracy are those of subtitle alignment (SEA, BOBSL). Segment F1 is SignBD's, and stays",
    "high when clips show their neighbours' sentences. An offset above zero means that the clips come too early.",
)
_TITLE_WIDTH = 32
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

    doubted: dict[str, list[Timed]] = {}
    assumed: tuple[str, ...] = ()
    if options.truth:
        with taking_notes() as taken:
            truth, doubted = _read_truth(workspace, options.truth, pieces, options)
        assumed = taken.lines()
        if split != "all":
            truth = {piece.video: truth[piece.video] for piece in chosen if piece.video in truth}
    else:
        truth = _timed(chosen, unit, lambda piece: [sentence.label for sentence in piece.sentences])
    if not any(truth.values()):
        raise UsageError(
            "There are no true times to score against. Give --truth, such as a table of video, start, end and text, "
            "or build the corpus with `sslsdata build-benchmark --labelled`."
        )
    units = {piece.piece_id: unit(piece) for piece in chosen}
    predicted, corrected = defaultdict(list), 0
    for pair in read_pairs(workspace):
        if units.get(pair.piece_id) in truth:
            predicted[units[pair.piece_id]].append(Timed(normal_text(pair.text), pair.start, pair.end, pair.confidence))
            corrected += pair.corrected
    blind = _timed(chosen, unit, lambda piece: proportional_spans(piece.texts, piece.frames))
    cues = _timed(chosen, unit, lambda piece: [cue and cue.intersection(Span(0, piece.frames)) for cue in piece.cues])

    starts = {} if options.truth else {piece.piece_id: to_seconds(piece.offset) for piece in chosen}

    def scored(spans: Mapping[str, Sequence[Timed]]) -> Scores:
        return score(
            [
                _without_doubted(Comparison(spans.get(name, ()), true, starts.get(name, 0)), doubted.get(name, ()))
                for name, true in truth.items()
            ]
        )

    scores = scored(predicted)
    source = options.truth.name if options.truth else "the corpus's labels"
    notes = [f"{counted(scores.sentences, 'sentence')} of {source}, split: {split}.", *_absences(truth, blind)]
    if count := sum(len(doubted.get(name, ())) for name in truth):
        notes.append(f"Not scored, since the truth marks them as unsure or gives no length: {counted(count, 'cue')}.")
    notes += assumed
    if corrected:
        notes.append(f"Corrected in review, and scored as they now stand: {counted(corrected, 'pair')}.")
    evaluation = Evaluation(scores, scored(blind), scored(cues) if cues else None, tuple(notes))
    write_evaluation(workspace, evaluation)
    return evaluation


def describe_evaluation(evaluation: Evaluation) -> list[str]:
    named = {"pairs": evaluation.pairs, "blind": evaluation.blind, "cues": evaluation.cues}
    columns = {name: scores for name, scores in named.items() if scores}
    lines = [*evaluation.notes, "", " " * _TITLE_WIDTH + "".join(f"{name:>9}" for name in columns)]
    for field, (title, layout) in _ROWS.items():
        values = [getattr(scores, field) for scores in columns.values()]
        if values[0] is not None:
            cells = ("-" if value is None else format(value, layout) for value in values)
            lines.append(title.ljust(_TITLE_WIDTH) + "".join(f"{cell:>9}" for cell in cells))
    lines += ["", *_LEGEND]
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


def _read_truth(
    workspace: Workspace, path: Path, pieces: Sequence[Piece], options: EvaluateOptions
) -> tuple[dict[str, list[Timed]], dict[str, list[Timed]]]:
    """By video, the true sentences and the doubted ones. One without times is a caption that is never signed."""
    corpus = workspace.record.corpus
    choice = replace(options, language=options.language or (corpus.language if corpus else None))
    truth: dict[str, list[Timed]] = {}
    doubted: dict[str, list[Timed]] = {}
    for name, cues in read_truth(path, pieces, corpus.root if corpus else Path(), choice).items():
        truth[name], doubted[name] = [], []
        for cue in cues:
            if cue.seconds:
                is_true = not cue.problem and cue.seconds[0] < cue.seconds[1]
                (truth if is_true else doubted)[name].append(Timed(normal_text(cue.text), *cue.seconds))
    return truth, doubted


def _without_doubted(comparison: Comparison, doubted: Sequence[Timed]) -> Comparison:
    """The pair of a sentence whose time nobody knows is neither right nor wrong."""
    if not doubted:
        return comparison
    matches = match_sentences(replace(comparison, truth=[*comparison.truth, *doubted]))
    kept = [each for at, each in enumerate(comparison.predicted) if matches.get(at, -1) < len(comparison.truth)]
    return replace(comparison, predicted=kept)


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
