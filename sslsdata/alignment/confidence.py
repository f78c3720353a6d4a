"""The confidence of each pair, and the verdict on each video."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from sslsdata.alignment.aligner import Alignment, align
from sslsdata.alignment.evidence import Evidence, Source, summed
from sslsdata.alignment.placement import Placement, outside_reason
from sslsdata.alignment.prior import Calibration
from sslsdata.alignment.timing import JUMPS, WANDER, Clock
from sslsdata.alignment.trust import Trust, chance_to_suit, lead_over_rivals
from sslsdata.records import FRAMES_PER_SECOND, Span, to_seconds

# No confidence says more than a thousand to one, and a single such pair must not decide a fit.
_MARGIN = 1e-3


@dataclass(frozen=True)
class CorpusCalibration:
    """A rising line on log-odds, fitted to `answers` pairs. None of them lay below `floor`, so there it only lowers."""

    slope: float
    bias: float
    floor: float
    answers: int

    def apply(self, raw: float) -> float:
        fitted = 1 / (1 + math.exp(-self.slope * log_odds(raw) - self.bias))
        return fitted if raw >= self.floor else min(fitted, raw)


def log_odds(confidence: float | np.ndarray) -> np.ndarray:
    """Squeezed and not clipped, so that pairs keep their order."""
    return np.log((confidence + _MARGIN) / (1 - confidence + _MARGIN))


State = Literal["confirmed", "repaired", "speech-timed", "unconfirmed", "contradicted", "untimed", "no signer"]

_LAG_POINTS = 60
_LEAST_JUMP_FRAMES = 2 * FRAMES_PER_SECOND
_JUMPS_NAMED = 3
_CHECK = "Check a few pairs in the report."
_ADVICE: dict[State, str] = {
    "unconfirmed": f"{_CHECK} Correcting two or three far apart repairs a wrong clock.",
    "repaired": f"The picture could not confirm the repair. {_CHECK}",
    "speech-timed": f"The signing follows the speech by a lag that the picture could not confirm. {_CHECK}",
    "untimed": f"{_CHECK} Long videos need caption times, --speech, or a trained model that finds their words.",
    "contradicted": "Check that these are this video's captions. If only the times are wrong, use --ignore-cue-times.",
    "no signer": "Check that the video plays, and that --crop shows the signer.",
}


@dataclass(frozen=True)
class Verdict:
    """`detail` says how cues were repaired, or what speaks against them.

    `lags` has pairs of seconds: a cue's time, and how much later its signing is. The cues are `is_confirmed` by the
    evidence, and a source `matches_content`, if that earns a confidence of 0.9. Sources in `set_aside` did not suit.
    """

    state: State
    detail: str = ""
    lags: tuple[tuple[float, float], ...] = ()
    is_confirmed: bool = False
    matches_content: bool = False
    set_aside: tuple[str, ...] = ()

    @property
    def is_borne_out(self) -> bool:
        return self.is_confirmed or self.matches_content

    @property
    def advice(self) -> str:
        """Empty where nothing need be done."""
        return "" if self.is_borne_out else _ADVICE.get(self.state, "")


def verdict_on(
    cues: Sequence[Span | None], alignment: Alignment, evidence: Evidence, holds: np.ndarray, *, matches_content: bool
) -> Verdict:
    """`holds` is the chance, for each sentence, that nothing is wrong with the video or its captions."""
    clock = alignment.clock
    if evidence.is_still.all():
        return Verdict("no signer", "nothing moves in the picture, or no hand is seen")
    if evidence.liveliness < 1 and not matches_content:
        return Verdict("no signer", "what moves in the picture is unlike signing")
    if not clock:
        if holds.mean() >= 0.5:
            return Verdict("untimed", matches_content=matches_content)
        amount = "little" if alignment.habits.pace > 1 else "much"
        return Verdict("contradicted", f"there is far too {amount} text for the length of the signing")
    moves = [(old.start, new.start - old.start) for old, new in zip(cues, clock.cues, strict=True) if old and new]
    times, lags = np.array(moves).T
    verdict = Verdict("unconfirmed", lags=_thinned(times, lags), matches_content=matches_content)
    if not clock.is_confirmed and (unseen := alignment.is_unseen.mean()) > 0.5:
        return replace(verdict, state="contradicted", detail=f"{unseen:.0%} of the cues lie where nobody signs")
    if not clock.is_confirmed and clock.holds.mean() < 0.5:
        ending = ", so they were cut by their content" if matches_content else ""
        return replace(verdict, state="contradicted", detail=f"no one clock fits the cues to the signing{ending}")
    verdict = replace(verdict, is_confirmed=clock.is_confirmed)
    if lags.any():
        return replace(verdict, state="repaired", detail=_repair(clock, times, lags))
    return replace(verdict, state="confirmed") if clock.is_confirmed else verdict


def lags_between(given: Sequence[Span | None], moved: Sequence[Span | None]) -> tuple[tuple[float, float], ...]:
    moves = [(old.start, new.start - old.start) for old, new in zip(given, moved, strict=True) if old and new]
    return _thinned(*np.array(moves).T) if moves else ()


def _repair(clock: Clock, times: np.ndarray, lags: np.ndarray) -> str:
    lags = lags - (clock.rate - 1) * times
    parts = [f"cue times multiplied by {clock.rate:.3f}"] * (clock.rate != 1)
    jumps = np.flatnonzero((np.abs(np.diff(lags)) >= _LEAST_JUMP_FRAMES) & (clock.course == JUMPS)) + 1
    if clock.course == WANDER or len(jumps) > _JUMPS_NAMED:
        return ", ".join([*parts, f"cues moved by {to_seconds(lags.min()):+.1f} to {to_seconds(lags.max()):+.1f} s"])
    for first, part in zip([0, *jumps], np.split(lags, jumps), strict=True):
        seconds = to_seconds(float(np.median(part)))
        if first or abs(seconds) >= 0.5 or not (parts or len(jumps)):
            minutes, rest = divmod(max(round(to_seconds(times[first])), 0), 60)
            parts.append(f"cues{f' from {minutes}:{rest:02d}' if first else ''} moved by {seconds:+.1f} s")
    return ", ".join(parts)


def _thinned(times: np.ndarray, lags: np.ndarray) -> tuple[tuple[float, float], ...]:
    chosen = np.unique(np.linspace(0, len(times) - 1, _LAG_POINTS if lags.any() else 2).round().astype(int))
    return tuple((to_seconds(int(times[each])), to_seconds(int(lags[each]))) for each in chosen)


UNSIGNED = "unsigned: no signing was found for this caption"
NO_SIGNER = "no signer: the picture is still, black or frozen at this caption, or no hand is seen"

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


@dataclass(frozen=True)
class _Attempt:
    sources: Sequence[Source]
    evidence: Evidence
    alignment: Alignment

    @classmethod
    def at(
        cls,
        sources: Sequence[Source],
        *,
        texts: Sequence[str],
        cues: Sequence[Span | None],
        fixed: Mapping[int, Span],
        trust: Trust,
    ) -> "_Attempt":
        evidence = summed(sources, trust.weights)
        return cls(
            sources, evidence, align(evidence, texts, trust.prior(sources), cues=cues, fixed=fixed, faults=trust.faults)
        )


def judge(
    sources: Sequence[Source],
    texts: Sequence[str],
    cues: Sequence[Span | None],
    fixed: Mapping[int, Span],
    trust: Trust,
    unconfirmed: Calibration,
) -> Judgement:
    """`unconfirmed` turns the aligner's chances into confidences where nothing bears the cues out."""
    attempt = partial(_Attempt.at, texts=texts, cues=cues, fixed=fixed, trust=trust)
    used, set_aside = [source for source in sources if not source.must_suit], []
    best, is_sure = None, False
    for source in (source for source in sources if source.must_suit and source.says_anything):
        tried = attempt([*used, source])
        if (suits := _chance_to_suit(tried, texts, trust)) >= 0.5:
            best, used = tried, [*used, source]
            is_sure |= suits == 1 and source.evidence.has_content
        else:
            set_aside.append(source)
    best = best or attempt(used)
    evidence, alignment = best.evidence, best.alignment
    # Spottings are too sparse to make up for cues that are wrong.
    matches_content = is_sure and (evidence.match is not None or not any(alignment.cues))
    holds = _holds(alignment, evidence, matches_content=matches_content)
    verdict = verdict_on(cues, alignment, evidence, holds, matches_content=matches_content)
    verdict = replace(verdict, set_aside=tuple(source.name for source in set_aside))
    if not verdict.is_borne_out and verdict.state != "no signer" and (witness := _witness(set_aside, trust)):
        detail = f"the {witness} suits the other videos, but finds these captions' words nowhere"
        verdict, holds = replace(verdict, state="contradicted", detail=detail), holds / 2

    placements, reasons = list(alignment.placements), {}
    for sentence, placement in enumerate(placements):
        if sentence in fixed:
            continue
        if placement is None or is_still(evidence, placement.span):
            placements[sentence], reasons[sentence] = None, _reason(sentence, alignment, evidence)
            continue
        chance = placement.confidence or 0.0
        if not verdict.is_borne_out:
            is_cued = any(alignment.cues)
            chance = (
                min(unconfirmed.apply(chance), _UNEARNED[1][-1]) if is_cued else float(np.interp(chance, *_UNEARNED))
            )
        placements[sentence] = replace(placement, confidence=chance * float(holds[sentence]))
    return Judgement(placements, reasons, verdict, evidence)


def _chance_to_suit(attempt: _Attempt, texts: Sequence[str], trust: Trust) -> float:
    """That the attempt's last source suits the video. It is 1 only where that is beyond doubt."""
    name, near = attempt.sources[-1].name, [each.span if each else None for each in attempt.alignment.placements]
    if not any(near):
        return 0.0
    share, is_proven = trust.suits.get(name, 0.5), _is_proven(name, trust)
    shuffles = _SHUFFLES[0] if is_proven else int(np.clip(_SHUFFLED_SENTENCES // len(texts), *_SHUFFLES))
    prior = trust.prior(attempt.sources)
    lead = lead_over_rivals(attempt.sources, trust.weights, texts, prior, shuffles=shuffles, near=near)
    chance = float(chance_to_suit(share, lead)) if share >= _LEAST_SHARE_SUITED else 0.0
    is_decisive = lead >= max(_DECISIVE_LEAD * len(texts), _DECISIVE_TOTAL)
    return 1.0 if is_decisive or (is_proven and chance >= _SURE_TO_SUIT) else chance


def _is_proven(name: str, trust: Trust) -> bool:
    return trust.suits.get(name, 0) >= _PROVEN_SHARE and trust.videos >= _PROVEN_VIDEOS


def _witness(set_aside: Sequence[Source], trust: Trust) -> str | None:
    """A source that knows this corpus's words. Where it finds none of them, the captions are as much in doubt as it."""
    return next((each.name for each in set_aside if each.evidence.match and _is_proven(each.name, trust)), None)


def _holds(alignment: Alignment, evidence: Evidence, *, matches_content: bool) -> np.ndarray:
    """For each sentence, the chance that the aligner was given the right problem."""
    holds = np.interp(alignment.shown, (0.25, 0.75), (0.3, 1.0))
    if matches_content:
        return holds
    holds *= np.interp(evidence.liveliness, (0, 1), (_UNLIKE_SIGNING, 1))
    return holds * (alignment.clock.holds if alignment.clock and any(alignment.cues) else _pace_holds(alignment))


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
