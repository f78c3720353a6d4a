"""Cuts one video: tests its sources, times its cues, aligns, and gives each pair its confidence.

A confidence is the product of four probabilities, and only a reviewed sample changes it afterwards:

- *span*: that the span is right, if all that the aligner was given is true;
- *timing*: that the cues were timed rightly there;
- *captions*: that the captions are this video's;
- *signer*: that what moves there is signing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from types import MappingProxyType

import numpy as np

from sslsdata.alignment.aligner import LEAST_SHARE_SHOWN, Alignment, align
from sslsdata.alignment.calibration import Calibration, log_odds
from sslsdata.alignment.content import Words
from sslsdata.alignment.evidence import Evidence, Source, summed, weights_of
from sslsdata.alignment.placement import Placement, outside_reason
from sslsdata.alignment.prior import Prior, default_prior
from sslsdata.alignment.timing import FOLLOWS_SIGNING, SPEECH_TIMING, Timing, TimingModel
from sslsdata.alignment.verdicts import State, Verdict, describe_repair, lags_between
from sslsdata.alignment.weights import WRONG_CAPTIONS, Trial, Trust
from sslsdata.errors import Cause
from sslsdata.records import FRAMES_PER_SECOND, Span

UNSIGNED = Cause.UNSIGNED, "unsigned: no signing was found for this caption"
NO_SIGNER = Cause.NO_SIGNER, "no signer: the video is still, black or frozen at this caption, or no hand is seen"

# In nats. Captions that the content favours by this much are confirmed, and those that lose as much are contradicted.
_CONFIRMING_GAIN, _SET_ASIDE_GAIN = 1.0, float(log_odds(WRONG_CAPTIONS))
# Noise seldom gains this much. A source that gains less may be noise, unless other videos vouch for it.
_LUCKY_GAIN = 5.0
# What is left of a probability when something speaks against it, since that something may itself be at fault.
_DOUBTED = 0.25
# The errors of content are not independent, as the aligner takes them to be.
_WITH_CONTENT = Calibration(slope=0.75, bias=-0.75)
# Nor are those of cues that follow speech. This lies between the lines of How2Sign's val split and of the excerpts.
_WITH_UNCONFIRMED_CUES = Calibration(slope=0.43, bias=-1.05)
# With neither cues nor content, a missing caption or a long wait moves every span unseen. This is from How2Sign val.
_COMPLETE = 0.8
# What nothing confirms keeps its order, and stays below 0.9. What is contradicted stays below 0.5.
_UNCONFIRMED = ((0.0, 0.85, 1.0), (0.0, 0.85, 0.89))
_CONTRADICTED = ((0.0, 0.45, 1.0), (0.0, 0.45, 0.49))
# Paces at which the captions are a whole account of the signing, and beyond which they cannot be.
_PACES = ((0.25, 0.55, 1.9, 3.0), (0.1, 1.0, 1.0, 0.1))
# More cues than this share past the video's end suggest another rate, even where none was applied.
_MOST_OVERRUN = 0.1
_TIMELINE_POINTS = 600
# More would only rank the certain pairs by rounding errors, and make thresholds that nobody can type.
_DECIMALS = 6


@dataclass(frozen=True)
class Speech:
    """What the sound track says of the captions: when they were spoken, and those in whose place it says other things.

    `cues` is empty if too little was found to time them by. They `agree` if they are much the same as the given ones.
    """

    cues: Sequence[Span | None] = ()
    unspoken: Sequence[int] = ()
    detail: str = ""
    agree: bool = False


@dataclass(frozen=True)
class Cut:
    """What every decoder gives: a placement for each sentence, or for each segment of a video without captions.

    None is a sentence left out for one of `reasons`, by position. `timeline` is the probability of a boundary in
    percent, for the report. Only the aligner gives a `verdict`, and the `words` that were found: for each, the
    position of its sentence, how it is written, its span and its probability.
    """

    placements: list[Placement | None]
    reasons: dict[int, tuple[Cause, str]] = field(default_factory=dict)
    timeline: list[int] = field(default_factory=list)
    verdict: Verdict | None = None
    words: list[tuple[int, str, Span, float]] = field(default_factory=list)


@dataclass(frozen=True)
class _Findings:
    """All that a video's confidences and verdict are read from.

    `gain` is by how many nats the content favours these captions, or None where no source knows content.
    `timing_choice` is the probability that the cues were the ones to follow, where the speech gave others.
    """

    evidence: Evidence
    prior: Prior
    alignment: Alignment
    gain: float | None
    speech: Speech
    timing: Timing | None
    timing_choice: float
    has_usual_rate: bool
    may_be_luck: bool

    @property
    def matches_words(self) -> bool:
        return self.gain is not None and self.gain >= _CONFIRMING_GAIN

    @property
    def is_confirmed(self) -> bool:
        return self.matches_words or bool(self.timing and self.timing.follows_signing)


def cut_video(
    sources: Sequence[Source],
    texts: Sequence[str],
    cues: Sequence[Span | None],
    trust: Trust,
    *,
    fixed: Mapping[int, Span] = MappingProxyType({}),
    speech: Speech = Speech(),
) -> Cut:
    """Place the sentences of one video. `fixed` has the spans that a person gave, by position."""
    gain, trust = _tested(sources, texts, cues, trust)
    evidence, prior = summed(sources, trust.weights), trust.prior(sources)
    timing, is_spoken, choice = best_timing(evidence, cues, speech, fixed, trust)
    alignment = align(evidence, texts, prior, timing, fixed)
    overrun = fmean([bool(cue and cue.start + cue.end > 2 * evidence.frames) for cue in alignment.cues])
    has_usual_rate = not timing or (trust.faults.is_usual(timing.rate) and overrun <= _MOST_OVERRUN)
    may_be_luck = not (trust.usual_gain or (timing and timing.follows_signing)) and (gain or 0) < _LUCKY_GAIN
    found = _Findings(evidence, prior, alignment, gain, speech, timing, choice, has_usual_rate, may_be_luck)
    state, detail = _verdict(found, speech.cues if is_spoken else cues)
    remark = speech.detail if is_spoken or not found.is_confirmed else ""
    if choice < 1 and not is_spoken:
        remark = "the cues fit the signing better than the times of the speech do"
    weights = zip(sources, weights_of(sources, trust.weights), strict=True)
    verdict = Verdict(
        state="speech-timed" if is_spoken and state not in ("no signer", "contradicted") else state,
        detail=", ".join(filter(None, (remark, detail))),
        lags=lags_between(cues, timing.cues) if timing else (),
        is_confirmed=found.is_confirmed and state != "no signer",
        set_aside=tuple(source.name for source, weight in weights if not weight and not source.is_builtin),
    )
    cut, confidences = Cut(list(alignment.placements), {}, timeline_of(evidence), verdict), _confidences(found, state)
    spotted = [content for _, content in evidence.content if isinstance(content, Words)]
    for sentence, placement in enumerate(alignment.placements):
        if placement is None or (sentence not in fixed and is_still(evidence, placement.span)):
            cut.placements[sentence], cut.reasons[sentence] = None, _reason(sentence, alignment, evidence)
            continue
        cut.words.extend((sentence, *each) for words in spotted for each in words.found_in(sentence, placement.span))
        if sentence not in fixed:
            cut.placements[sentence] = Placement(placement.span, round(float(confidences[sentence]), _DECIMALS))
    return cut


def _confidences(found: _Findings, state: State) -> np.ndarray:
    alignment, line = found.alignment, found.prior.calibration
    is_cued = found.timing is not None and any(alignment.cues)
    span = np.array([(each and each.confidence) or 0.0 for each in alignment.placements])
    # A checkpoint has a line of its own.
    is_default = line == default_prior().calibration
    if found.evidence.content:
        span = (_WITH_CONTENT if is_default else line).apply(span)
    elif is_cued and not found.is_confirmed:
        span = _WITH_UNCONFIRMED_CUES.apply(line.apply(span))
    else:
        span = line.apply(span)

    timing, captions = np.ones((2, len(span)))
    if found.timing and is_cued and not found.matches_words:
        timing = found.timing.probabilities * found.timing_choice
    if found.may_be_luck or not found.is_confirmed:
        span = np.interp(span, *_UNCONFIRMED)
    if not found.is_confirmed:
        captions *= 1 if found.gain is None else np.interp(found.gain, (_SET_ASIDE_GAIN, 0), (_DOUBTED / 2, 1))
        captions *= 1 if is_cued else np.interp(alignment.pace, *_PACES)
        captions *= _COMPLETE if is_default and not is_cued and not found.evidence.content else 1
        # Another video's captions explain this one's length as well as a rate does that no other video has.
        captions *= 1 if found.has_usual_rate else 0.5
        captions[list(found.speech.unspoken)] *= _DOUBTED
    signer = np.interp(alignment.shown, (LEAST_SHARE_SHOWN, 1 - LEAST_SHARE_SHOWN), (_DOUBTED, 1))

    product = span * timing * captions * signer
    if state == "no signer":
        return product * _DOUBTED
    return np.interp(product, *_CONTRADICTED) if state == "contradicted" and not found.is_confirmed else product


def _verdict(found: _Findings, cues: Sequence[Span | None]) -> tuple[State, str]:
    evidence, alignment, timing = found.evidence, found.alignment, found.timing
    if evidence.is_still.all():
        return "no signer", "nothing moves in the video, or no hand is seen"
    if evidence.signing_likelihood < 1 and not found.matches_words:
        return "no signer", "what moves in the video is unlike signing"
    if not found.is_confirmed and found.gain is not None and found.gain <= -_CONFIRMING_GAIN:
        return "contradicted", "the captions' words are found in the other videos, but not in this one"
    if not found.is_confirmed and len(found.speech.unspoken) == len(cues):
        return "contradicted", ""
    if not timing:
        if found.matches_words or np.interp(alignment.pace, *_PACES) >= 0.5:
            return "untimed", ""
        amount = "little" if alignment.pace > 1 else "much"
        return "contradicted", f"there is far too {amount} text for the length of the signing"
    if not timing.follows_signing and (unseen := np.mean(alignment.shown < LEAST_SHARE_SHOWN)) > 0.5:
        return "contradicted", f"{unseen:.0%} of the cues lie where nobody signs"
    if not timing.follows_signing and timing.probabilities.mean() < 0.5:
        ending = ", so the sentences were placed by their words" if found.matches_words else ""
        return "contradicted", f"no one timing fits the cues to the signing{ending}"
    if repair := describe_repair(cues, timing):
        return "repaired", repair
    return "confirmed" if found.is_confirmed else "unconfirmed", ""


def _tested(
    sources: Sequence[Source], texts: Sequence[str], cues: Sequence[Span | None], trust: Trust
) -> tuple[float | None, Trust]:
    """Return what the added sources gain on this video, if they know content. Where they clearly lose, they are out."""
    if not (added := [source for source in sources if not source.is_builtin and trust.weights.get(source.name, 1)]):
        return None, trust
    gain, has_content = Trial(sources, texts, cues).gain(trust), any(source.evidence.content for source in added)
    return gain if has_content else None, trust if gain > _SET_ASIDE_GAIN else trust.without_added(sources)


def best_timing(
    evidence: Evidence, cues: Sequence[Span | None], speech: Speech, fixed: Mapping[int, Span], trust: Trust
) -> tuple[Timing | None, bool, float]:
    """Return the timing, whether it comes from the speech, and the probability that it was the one to choose.

    Cues that disagree with the speech stay if they are likelier to follow the signing than the signing is to follow it.
    """
    given, spoken = (TimingModel(evidence, each, fixed) if any(each) else None for each in (cues, speech.cues))
    timing = given.likeliest(trust.faults) if given else None
    if not spoken or (timing and timing.follows_signing):
        return timing, False, 1.0
    lead = -np.inf
    if given and not speech.agree:
        lead = trust.faults.log_likelihood(given.likelihoods, FOLLOWS_SIGNING)
        lead -= SPEECH_TIMING.log_likelihood(spoken.likelihoods)
    choice = float(1 / (1 + np.exp(-abs(lead))))
    if lead > 0:
        return timing, False, choice
    return spoken.likeliest(SPEECH_TIMING), list(speech.cues) != list(cues), choice


def is_still(evidence: Evidence, span: Span) -> bool:
    return bool(evidence.is_still[span.start // evidence.stride : -(-span.end // evidence.stride)].mean() > 0.75)


def timeline_of(evidence: Evidence) -> list[int]:
    """Return the greatest `boundary` in each part, so that narrow peaks still show. Long videos get one a second."""
    points = min(evidence.steps, max(_TIMELINE_POINTS, evidence.frames // FRAMES_PER_SECOND))
    peaks = np.maximum.reduceat(evidence.boundary, np.arange(points) * evidence.steps // points)
    return np.rint(100 * peaks).astype(int).tolist()


def _reason(sentence: int, alignment: Alignment, evidence: Evidence) -> tuple[Cause, str]:
    if alignment.shown[sentence] >= LEAST_SHARE_SHOWN:
        return NO_SIGNER if alignment.placements[sentence] else UNSIGNED
    if (cue := alignment.cues[sentence]) and not 0 <= cue.start + cue.end <= 2 * evidence.frames:
        return Cause.OUTSIDE_VIDEO, outside_reason(cue, evidence.frames) or "the cue lies mostly outside the video"
    return NO_SIGNER
