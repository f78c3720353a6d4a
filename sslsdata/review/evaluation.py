"""Scores the pairs against true times, beside the blind baseline, and keeps the result for the report."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sslsdata.alignment.metrics import Comparison, Scores, Timed, match_sentences, score
from sslsdata.alignment.placement import proportional_spans
from sslsdata.corpus.captions.cache import remembering
from sslsdata.corpus.captions.text import taking_notes
from sslsdata.corpus.folder.sources import read_truth
from sslsdata.corpus.footage.leaks import leaking
from sslsdata.corpus.options import BuildOptions, ChoiceOptions
from sslsdata.errors import UsageError
from sslsdata.messages import counted
from sslsdata.options import option
from sslsdata.records import SPLITS, Piece, Span, grouped, normal_text, to_seconds
from sslsdata.store.cache import Cache
from sslsdata.store.corrections import in_effect, read_corrections
from sslsdata.store.keys import key_of
from sslsdata.store.pairs import read_pairs, read_provenance, require_current_pairs
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace

# Raise this when a figure changes its meaning.
_VERSION = 2
# The options of a cut that move no span.
OUTPUT_OPTIONS = ("min_confidence", "clips", "size")


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ChoiceOptions):
    truth: Path | None = option(None, "True times, in any form that --captions takes.  [default: the corpus's labels]")
    split: str | None = option(
        None,
        "The pieces to score.  [default: test for a checkpoint against labels, else all]",
        choices=(*SPLITS, "all"),
    )
    precision: float | None = option(
        None,
        "Name the threshold for this precision in percent. It takes a sample.",
        least=1,
        most=100,
        metavar="PERCENT",
    )
    json: bool = option(False, "Print JSON.")


@dataclass(frozen=True)
class Evaluation:
    """`cues` scores cutting at the cue times, on the sentences that have any. `notes` say what was scored.

    If some have none, `pairs_with_cues` scores the pairs on those same sentences. The cut then had `pairs_in_all`.
    """

    pairs: Scores
    blind: Scores
    cues: Scores | None
    notes: tuple[str, ...]
    pairs_in_all: int
    pairs_with_cues: Scores | None = None


def read_evaluation(workspace: Workspace) -> Evaluation | None:
    """The last evaluation of this cut, at whatever threshold."""
    return Cache(workspace, "evaluations", Evaluation).read(_key(workspace))


def _key(workspace: Workspace) -> str:
    cut, options = read_provenance(workspace), workspace.record.cut or {}
    options = {name: value for name, value in options.items() if name not in OUTPUT_OPTIONS}
    decisions = [(str(row.stamp), row.id) for row in in_effect(read_corrections(workspace)) if row.verdict != "noted"]
    return key_of("evaluation", _VERSION, cut.corpus_key, cut.method, cut.calibration, options, decisions)


@dataclass(frozen=True)
class Truth:
    """Of one video or piece. Nobody is sure of the times of the `doubted`, and the `unsigned` texts have none."""

    signed: list[Timed] = field(default_factory=list)
    doubted: list[Timed] = field(default_factory=list)
    unsigned: list[str] = field(default_factory=list)

    def compare(self, predicted: Sequence[Timed], start: float) -> Comparison:
        """A pair whose sentence is not listed is neither right nor wrong. If it lies on true spans, it is a segment."""
        matches = match_sentences(Comparison(predicted, [*self.signed, *self.doubted]))
        unsigned, kept, unknown = Counter(self.unsigned), [], set()
        for at, each in enumerate(predicted):
            if at in matches:
                kept += [each] if matches[at] < len(self.signed) else []
            elif unsigned[each.text] or (not each.text and self._surrounds(each)):
                unsigned[each.text] -= bool(each.text)
                kept.append(each)
            elif self._covers(each):
                unknown.add(len(kept))
                kept.append(each)
        return Comparison(kept, self.signed, start, frozenset(unknown))

    def only_of(self, sentences: Sequence[Timed]) -> "Truth":
        """With all other sentences set aside."""
        wanted, texts = set(match_sentences(Comparison(sentences, self.signed)).values()), {s.text for s in sentences}
        return Truth(
            signed=[each for at, each in enumerate(self.signed) if at in wanted],
            doubted=[*self.doubted, *(each for at, each in enumerate(self.signed) if at not in wanted)],
            unsigned=[text for text in self.unsigned if text in texts],
        )

    def _surrounds(self, span: Timed) -> bool:
        return any(true.start < span.end for true in self.signed) and any(span.start < true.end for true in self.signed)

    def _covers(self, span: Timed) -> bool:
        shared = sum(max(min(span.end, true.end) - max(span.start, true.start), 0) for true in self.signed)
        return 2 * shared >= span.end - span.start


class NoTruthError(UsageError):
    """There are no true times, though a sample may still measure the pairs."""


def evaluate_pairs(workspace: Workspace, options: EvaluateOptions) -> Evaluation:
    """Labels may have trained the checkpoint, so its pairs are scored on the test split unless another is named."""
    pieces = read_pieces(workspace)
    require_current_pairs(workspace, pieces)
    provenance = read_provenance(workspace)
    has_labels = not options.truth and any(sentence.label for piece in pieces for sentence in piece.sentences)
    split = options.split or ("test" if provenance.checkpoint and has_labels else "all")
    chosen = [piece for piece in pieces if split in ("all", piece.split)]
    if not chosen:
        raise UsageError(f"The corpus has no piece in the split {split}. Choose another with --split, or --split all.")
    leaked = set[str]()
    if provenance.checkpoint and split in SPLITS[1:]:
        trained = set(provenance.seen)
        seen = [piece for piece in pieces if piece.split == "train" or piece.piece_id in trained]
        leaked = trained & {piece.piece_id for piece in chosen}
        leaked |= leaking(workspace, chosen, of=seen) if seen else set()
    if not (chosen := [piece for piece in chosen if piece.piece_id not in leaked]):
        raise UsageError(f"The checkpoint may have been trained on all of {split}, or on copies of it.")

    def unit(piece: Piece) -> str:
        return piece.video if options.truth else piece.piece_id

    assumed: tuple[str, ...] = ()
    if options.truth:
        with taking_notes() as taken, remembering(Cache(workspace, "captions")):
            truth = _read_truth(workspace, options.truth, pieces, options)
        assumed = taken.lines()
        if split != "all":
            truth = {piece.video: truth[piece.video] for piece in chosen if piece.video in truth}
    else:
        labels = _timed(chosen, unit, lambda piece: [sentence.label for sentence in piece.sentences])
        truth = {name: Truth(signed) for name, signed in labels.items()}
    if not any(each.signed for each in truth.values()):
        raise NoTruthError(
            "There are no true times to score against. Have a signer check a random sample (`sslsdata sample 100`), "
            "give --truth, such as a table of video, start, end and text, or build the corpus with "
            "`sslsdata build-benchmark --labelled`."
        )
    units = {piece.piece_id: unit(piece) for piece in chosen}
    pairs = read_pairs(workspace)
    judged = [pair for pair in pairs if units.get(pair.piece_id) in truth]
    predicted = grouped((units[p.piece_id], Timed(normal_text(p.text), p.start, p.end, p.confidence)) for p in judged)
    blind = _timed(chosen, unit, lambda piece: proportional_spans(piece.texts, piece.frames))
    starts = {} if options.truth else {piece.piece_id: to_seconds(piece.offset) for piece in chosen}
    confidences = [pair.confidence for pair in pairs if pair.confidence is not None]

    def scored(spans: Mapping[str, Sequence[Timed]], truth: Mapping[str, Truth]) -> Scores:
        compared = [true.compare(spans.get(name, ()), starts.get(name, 0)) for name, true in truth.items()]
        return score(compared, confidences, provenance.min_confidence)

    scores = scored(predicted, truth)
    source = options.truth.name if options.truth else "the corpus's labels"
    notes = [f"{counted(scores.sentences, 'sentence')} of {source}, split: {split}."]
    notes += _absences(truth, blind, is_edited=any(piece.as_read for piece in chosen))
    if scores.pairs < len(pairs):
        notes.append(
            f"The truth speaks of {scores.pairs:,} of the {counted(len(pairs), 'pair')}. The others count as neither "
            "right nor wrong."
        )
    if count := sum(len(each.doubted) for each in truth.values()):
        notes.append(f"Not scored, since the truth marks them as unsure or gives no length: {counted(count, 'cue')}.")
    notes += assumed
    if leaked:
        notes.append(f"Not scored, since training saw their footage or captions: {counted(len(leaked), 'piece')}.")
    if corrected := sum(pair.corrected for pair in judged):
        notes.append(f"Corrected in review, and scored as they now stand: {counted(corrected, 'pair')}.")
    evaluation = Evaluation(scores, scored(blind, truth), None, tuple(notes), len(pairs))

    # Cues are judged only where there are any, and the pairs beside them on the same sentences.
    cued = _timed(chosen, unit, lambda piece: piece.cues)
    cued_truth = {name: true.only_of(cued[name]) for name, true in truth.items() if name in cued}
    if with_cues := sum(len(true.signed) for true in cued_truth.values()):
        cues = _timed(chosen, unit, lambda each: [cue and cue.intersection(Span(0, each.frames)) for cue in each.cues])
        beside = scored(predicted, cued_truth) if with_cues < scores.sentences else None
        evaluation = replace(evaluation, cues=scored(cues, cued_truth), pairs_with_cues=beside)
    Cache(workspace, "evaluations").write(_key(workspace), evaluation)
    return evaluation


def _timed(
    pieces: Iterable[Piece], unit: Callable[[Piece], str], spans_of: Callable[[Piece], Sequence[Span | None]]
) -> dict[str, list[Timed]]:
    timed = defaultdict(list)
    for piece in pieces:
        for sentence, span in zip(piece.sentences, spans_of(piece), strict=True):
            if span:
                timed[unit(piece)].append(Timed(normal_text(sentence.text), *piece.seconds_of(span)))
    return dict(timed)


def _read_truth(
    workspace: Workspace, path: Path, pieces: Sequence[Piece], options: EvaluateOptions
) -> dict[str, Truth]:
    """By video. A row without times is a caption that is never signed."""
    corpus = workspace.recall("corpus", BuildOptions)
    choice = replace(options, language=options.language or (corpus.language if corpus else None))
    truth = {}
    for name, cues in read_truth(path, pieces, corpus.root if corpus else Path(), choice).items():
        true = truth[name] = Truth()
        for cue in cues:
            if cue.seconds:
                is_true = not cue.problem and cue.seconds[0] < cue.seconds[1]
                (true.signed if is_true else true.doubted).append(Timed(normal_text(cue.text), *cue.seconds))
            elif not cue.problem:
                true.unsigned.append(normal_text(cue.text))
    return truth


def _absences(truth: Mapping[str, Truth], present: Mapping[str, Sequence[Timed]], *, is_edited: bool) -> list[str]:
    """True sentences that the corpus does not hold score zero for every method, which would otherwise puzzle."""
    notes = []
    if videos := [name for name in truth if name not in present]:
        notes.append(f"Not in the corpus, and scored as zero: {counted(len(videos), 'video')}, such as {videos[0]}.")
    held = {(name, each.text) for name, sentences in present.items() for each in sentences}
    true = ((name, each.text) for name in truth if name in present for each in truth[name].signed)
    if texts := [text for name, text in true if (name, text) not in held]:
        cause = "Reviewers have edited texts" if is_edited else "If each cue is one true sentence, cut with --keep-cues"
        count = counted(len(texts), "sentence")
        notes.append(f"Not among the captions, and scored as zero: {count}, such as {texts[0]!r}. {cause}.")
    return notes
