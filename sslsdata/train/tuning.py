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
# A network that has overfitted a small corpus is confident and wrong on new videos: its match head finds every caption
# unsigned. Small moves from the default weights do not get out of that.
_CAUTIOUS_WEIGHTS = (EvidenceWeights(match=0.0, order=0.0), EvidenceWeights(edge=0.1, pause=0.05, match=0.0, order=0.0))


def observe_examples(checkpoint: Checkpoint, examples: Sequence[Example], inputs: Inputs) -> list[Evidence]:
    pieces = (example.piece for example in examples)
    return [observe(checkpoint, each, inputs.features(each), inputs.sentence_tokens(each.texts)) for each in pieces]


def place(
    examples: Sequence[Example], observed: Sequence[Evidence], weights: EvidenceWeights | None, prior: Prior
) -> list[list[Placement | None]]:
    """Align each example. Without `weights`, the evidence is weighted already."""
    evidence = [weigh(each, weights) for each in observed] if weights else observed
    return [
        align(own, example.piece.texts, prior, fit_timing(own, example.piece.cues)).placements
        for example, own in zip(examples, evidence, strict=True)
    ]


def judge(examples: Sequence[Example], placements: Sequence[Sequence[Placement | None]]) -> metrics.Scores:
    """Too few or too many placements still count for F1 and SER, but give no pairs."""

    def timed(texts: Sequence[str], spans: Sequence[Span | None]) -> list[metrics.Timed]:
        pairs = zip(texts if len(texts) == len(spans) else [""] * len(spans), spans, strict=True)
        return [metrics.Timed(text, to_seconds(span.start), to_seconds(span.end)) for text, span in pairs if span]

    predicted = ([each.span if each else None for each in placed] for placed in placements)
    both = zip([example.piece.texts for example in examples], predicted, examples, strict=True)
    return metrics.score([metrics.Comparison(timed(texts, own), timed(texts, at.spans)) for texts, own, at in both])


def judge_blind(examples: Sequence[Example]) -> metrics.Scores:
    spans = [proportional_spans(example.piece.texts, example.piece.frames) for example in examples]
    return judge(examples, [list(map(Placement, of_piece)) for of_piece in spans])


def rough_weights(
    examples: Sequence[Example], observed: Sequence[Evidence], prior: Prior
) -> tuple[EvidenceWeights, metrics.Scores]:
    """Return the default weights and their scores, unless cautious ones do better."""

    def tried(weights: EvidenceWeights) -> tuple[EvidenceWeights, metrics.Scores]:
        return weights, judge(examples, place(examples, observed, weights, prior))

    default = tried(EvidenceWeights())
    if default[1].mean_iou > judge_blind(examples).mean_iou + _CLEAR_LEAD_OVER_BLIND:
        return default
    return max([default, *map(tried, _CAUTIOUS_WEIGHTS)], key=lambda trial: trial[1].mean_iou)


def tune(checkpoint: Checkpoint, examples: Sequence[Example], observed: Sequence[Evidence]) -> Checkpoint:
    """Move one weight at a time for as long as the mean IoU gains, and then calibrate the confidence."""
    prior, weights = checkpoint.prior, checkpoint.weights
    placements = place(examples, observed, weights, prior)
    best = judge(examples, placements).mean_iou
    of_match_head = ("match", "order") if checkpoint.network.match and weights.match else ()
    for name in (*of_match_head, "edge", "pause"):
        before = weights
        for factor in (1 / _FACTOR, _FACTOR):
            for _ in range(_MAX_MOVES):
                trial = replace(weights, **{name: min(asdict(weights)[name] * factor, _MAX_WEIGHT)})
                placed = place(examples, observed, trial, prior)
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
