"""Judges a checkpoint on held-out examples, and chooses there its evidence weights and its calibration."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from sslsdata.alignment import metrics
from sslsdata.alignment.aligner import align
from sslsdata.alignment.calibration import fit_calibration
from sslsdata.alignment.evidence import Evidence
from sslsdata.alignment.placement import Placement, proportional_spans
from sslsdata.alignment.prior import Prior
from sslsdata.alignment.timing import fit_timing
from sslsdata.models.checkpoints import Checkpoint, EvidenceWeights
from sslsdata.models.scoring import observe, weigh
from sslsdata.records import Span, to_seconds
from sslsdata.train.examples import Example, Inputs

_FACTOR = 1.6
_MAX_MOVES = 6
_MAX_WEIGHT = 3.0
# In mean IoU. A smaller gain is not worth leaving the default for.
_LEAST_GAIN = 0.0005
_CLEAR_LEAD_OVER_BLIND = 0.1
# A network that has learnt a small corpus by heart is sure and wrong on new videos: its match head finds every caption
# unsigned. Small moves from the default weights do not get out of that.
_CAUTIOUS_WEIGHTS = (EvidenceWeights(match=0.0, order=0.0), EvidenceWeights(edge=0.1, pause=0.05, match=0.0, order=0.0))


def observe_examples(checkpoint: Checkpoint, examples: Sequence[Example], inputs: Inputs) -> list[Evidence]:
    device, observed = str(checkpoint.network.device), []
    for example in examples:
        piece, texts = example.piece, example.piece.texts
        tokens = inputs.sentence_tokens(texts) if checkpoint.text_model else []
        observed.append(
            observe(
                checkpoint, inputs.features(piece), piece.frames, texts, tokens, cues=example.piece.cues, device=device
            )
        )
    return observed


def align_examples(
    examples: Sequence[Example], observed: Sequence[Evidence], weights: EvidenceWeights, prior: Prior
) -> list[list[Placement | None]]:
    return place(examples, [weigh(evidence, weights) for evidence in observed], prior)


def place(examples: Sequence[Example], evidence: Sequence[Evidence], prior: Prior) -> list[list[Placement | None]]:
    return [
        align(own, example.piece.texts, prior, fit_timing(own, example.piece.cues)).placements
        for example, own in zip(examples, evidence, strict=True)
    ]


def judge(examples: Sequence[Example], placements: Sequence[Sequence[Placement | None]]) -> metrics.Scores:
    return metrics.score([compare(example, placed) for example, placed in zip(examples, placements, strict=True)])


def judge_blind(examples: Sequence[Example]) -> metrics.Scores:
    spans = [proportional_spans(example.piece.texts, example.piece.frames) for example in examples]
    return judge(examples, [list(map(Placement, of_piece)) for of_piece in spans])


def compare(example: Example, placements: Sequence[Placement | None]) -> metrics.Comparison:
    predicted = [
        timed(text, placement.span, placement.confidence)
        for text, placement in zip(example.piece.texts, placements, strict=True)
        if placement
    ]
    truth = example.timed_text
    return metrics.Comparison(predicted, list(map(timed, truth.texts, truth.spans)))


def timed(text: str, span: Span, confidence: float | None = None) -> metrics.Timed:
    return metrics.Timed(text, to_seconds(span.start), to_seconds(span.end), confidence)


def rough_weights(
    examples: Sequence[Example], observed: Sequence[Evidence], prior: Prior
) -> tuple[EvidenceWeights, metrics.Scores]:
    """The default weights and their scores, unless cautious ones do better."""

    def tried(weights: EvidenceWeights) -> tuple[EvidenceWeights, metrics.Scores]:
        return weights, judge(examples, align_examples(examples, observed, weights, prior))

    default = tried(EvidenceWeights())
    if default[1].mean_iou > judge_blind(examples).mean_iou + _CLEAR_LEAD_OVER_BLIND:
        return default
    return max([default, *map(tried, _CAUTIOUS_WEIGHTS)], key=lambda trial: trial[1].mean_iou)


def tune(checkpoint: Checkpoint, examples: Sequence[Example], observed: Sequence[Evidence]) -> Checkpoint:
    """Moves one weight at a time for as long as the mean IoU gains, and then calibrates the confidence."""
    prior, weights = checkpoint.prior, checkpoint.weights
    placements = align_examples(examples, observed, weights, prior)
    best = judge(examples, placements).mean_iou
    for name in (
        ("match", "order", "edge", "pause") if checkpoint.network.match and weights.match else ("edge", "pause")
    ):
        before = weights
        for factor in (1 / _FACTOR, _FACTOR):
            for _ in range(_MAX_MOVES):
                trial = replace(weights, **{name: min(asdict(weights)[name] * factor, _MAX_WEIGHT)})
                placed = align_examples(examples, observed, trial, prior)
                if (mean_iou := judge(examples, placed).mean_iou) < best + _LEAST_GAIN:
                    break
                weights, placements, best = trial, placed, mean_iou
            if weights != before:
                break
    judged = [
        (placement.confidence or 0.0, span is not None and placement.span.iou(span) >= 0.5)
        for example, placed in zip(examples, placements, strict=True)
        for span, placement in zip(example.spans, placed, strict=True)
        if placement
    ]
    calibration = fit_calibration([chance for chance, _ in judged], [is_right for _, is_right in judged])
    return replace(checkpoint, weights=weights, prior=replace(prior, calibration=calibration))
