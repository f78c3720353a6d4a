"""Aligns one video as far as its evidence can be trusted, and counts in each confidence all that may be wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sslsdata.records import Span
from sslsdata.segmentation.aligner import Alignment, align
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.placement import Placement, outside_reason
from sslsdata.segmentation.prior import Calibration, Prior
from sslsdata.segmentation.rivals import lead_over_rivals, order_likelihoods
from sslsdata.segmentation.sources import Source, summed
from sslsdata.segmentation.trust import Trust, chance_to_suit
from sslsdata.segmentation.verdict import Verdict, verdict_on

UNSIGNED = "unsigned: no signing was found for this caption"
NO_SIGNER = "no signer: the picture is still, black or frozen at this caption"

# Confidence that is not earned keeps its order, and stays below 0.9.
_UNEARNED = ((0.0, 0.8, 1.0), (0.0, 0.8, 0.89))
_UNLIKE_SIGNING = 0.3
_SURE_TO_SUIT = 0.9
# A lead that decides alone, whatever the rest of the corpus showed: in nats for each sentence, and in all.
_DECISIVE_LEAD, _DECISIVE_TOTAL = 0.5, 20.0
_LEAST_SHARE_SUITED = 0.4
_PROVEN_SHARE, _PROVEN_VIDEOS = 0.75, 8
# A source that the corpus has not proven meets more shuffles, as many as hold this number of sentences.
_SHUFFLES, _SHUFFLED_SENTENCES = (2, 16), 400
# Paces at which the captions are a whole account of the signing, and beyond which they cannot be.
_PACES, _PACE_HOLDS = (0.25, 0.55, 1.9, 3.0), (0.1, 1.0, 1.0, 0.1)


@dataclass(frozen=True)
class Judgement:
    """`reasons` says, by position, why a placement is None. `evidence` is what was used in the end."""

    placements: list[Placement | None]
    reasons: dict[int, str]
    verdict: Verdict
    evidence: Evidence


def judge(
    sources: Sequence[Source],
    texts: Sequence[str],
    cues: Sequence[Span | None],
    fixed: Mapping[int, Span],
    trust: Trust,
    unconfirmed: Calibration,
) -> Judgement:
    """`unconfirmed` turns the aligner's chances into confidences where nothing bears the cues out."""
    evidence, prior, last = summed(sources, trust.weights), trust.prior(sources), sources[-1]
    alignment = align(evidence, texts, prior, cues=cues, fixed=fixed, faults=trust.faults)
    matches_content = False
    if last.must_suit and any(alignment.placements):
        suits = _chance_to_suit(last.name, evidence, texts, prior, alignment, trust)
        matches_content = suits >= _SURE_TO_SUIT and evidence.match is not None
    else:
        suits = float(not last.must_suit)
    if suits < 0.5:
        others = judge(sources[:-1], texts, cues, fixed, trust, unconfirmed)
        return _without(last, others, fixed, trust)

    clock = alignment.clock
    is_confirmed = bool(clock and clock.is_confirmed and evidence.liveliness == 1)
    holds = _holds(alignment, evidence, matches_content=matches_content)
    placements, reasons = list(alignment.placements), {}
    for sentence, placement in enumerate(placements):
        if sentence in fixed:
            continue
        if placement is None or is_still(evidence, placement.span):
            placements[sentence], reasons[sentence] = None, _reason(sentence, alignment, evidence)
            continue
        chance = placement.confidence or 0.0
        if not matches_content and not is_confirmed:
            chance = min(unconfirmed.apply(chance), _UNEARNED[1][-1]) if clock else float(np.interp(chance, *_UNEARNED))
        placements[sentence] = replace(placement, confidence=chance * float(holds[sentence]))
    verdict = verdict_on(cues, alignment, evidence, holds, matches_content=matches_content)
    return Judgement(placements, reasons, verdict, evidence)


def _chance_to_suit(
    name: str, evidence: Evidence, texts: Sequence[str], prior: Prior, alignment: Alignment, trust: Trust
) -> float:
    share, near = trust.suits.get(name, 0.5), [each.span if each else None for each in alignment.placements]
    is_proven = share >= _PROVEN_SHARE and trust.videos >= _PROVEN_VIDEOS
    shuffles = _SHUFFLES[0] if is_proven else int(np.clip(_SHUFFLED_SENTENCES // len(texts), *_SHUFFLES))
    orders = order_likelihoods(evidence, texts, prior, shuffles=shuffles, near=near)
    lead = lead_over_rivals(orders, evidence, texts, prior, near=near)
    if lead >= max(_DECISIVE_LEAD * len(texts), _DECISIVE_TOTAL):
        return 1.0
    return float(chance_to_suit(share, lead)) if share >= _LEAST_SHARE_SUITED else 0.0


def _without(source: Source, others: Judgement, fixed: Mapping[int, Span], trust: Trust) -> Judgement:
    """Where a source that knows this corpus's words finds none of them, the captions are as much in doubt as it is."""
    verdict = replace(others.verdict, set_aside=(*others.verdict.set_aside, source.name))
    is_proven = trust.suits.get(source.name, 0) >= _PROVEN_SHARE
    if not is_proven or not source.evidence.match or verdict.is_confirmed or verdict.state == "no signer":
        return replace(others, verdict=verdict)
    placements = [
        replace(each, confidence=(each.confidence or 0) / 2) if each and sentence not in fixed else each
        for sentence, each in enumerate(others.placements)
    ]
    detail = f"the {source.name} suits the other videos, but finds these captions' words nowhere"
    return replace(others, placements=placements, verdict=replace(verdict, state="contradicted", detail=detail))


def _holds(alignment: Alignment, evidence: Evidence, *, matches_content: bool) -> np.ndarray:
    """For each sentence, the chance that the aligner was given the right problem."""
    holds = np.interp(alignment.shown, (0.25, 0.75), (0.3, 1.0))
    if matches_content:
        return holds
    holds *= np.interp(evidence.liveliness, (0, 1), (_UNLIKE_SIGNING, 1))
    return holds * (alignment.clock.holds if alignment.clock else _pace_holds(alignment))


def _pace_holds(alignment: Alignment) -> float:
    return float(np.interp(alignment.habits.pace, _PACES, _PACE_HOLDS))


def is_still(evidence: Evidence, span: Span) -> bool:
    return bool(evidence.is_still[span.start // evidence.stride : -(-span.end // evidence.stride)].mean() > 0.75)


def _reason(sentence: int, alignment: Alignment, evidence: Evidence) -> str:
    if not alignment.is_unseen[sentence]:
        return NO_SIGNER if alignment.placements[sentence] else UNSIGNED
    cue = alignment.clock.cues[sentence] if alignment.clock else None
    if cue and not 0 <= cue.start + cue.end <= 2 * evidence.frames:
        return outside_reason(cue, evidence.frames) or "the cue lies mostly outside the video"
    return NO_SIGNER
