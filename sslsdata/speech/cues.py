"""The times of the speech as cues, and what the speech says about the captions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sslsdata.outcome import counted
from sslsdata.records import FRAMES_PER_SECOND, FROM_SPEECH, Piece, Span
from sslsdata.segmentation.clock.faults import Faults
from sslsdata.segmentation.judgement import Judgement
from sslsdata.segmentation.verdict import State, lags_between
from sslsdata.speech.matching import Matches, match
from sslsdata.speech.words import Word

# Raise this when the same transcript gives other cuts.
TIMING_VERSION = 2
# Speech is on the video's own clock. All that may be left is an interpreter's steady lag.
_NEVER = 1e-9
_FAULTS = Faults(
    precisions=(*Faults().precisions[:-1], _NEVER),
    courses=(*Faults().courses[:2], _NEVER, _NEVER),
    rates=(1.0, *(_NEVER for _ in Faults().rates[1:])),
)
# Signing goes on through the speaker's pauses, as subtitles do.
_BRIDGED_FRAMES = 3 * FRAMES_PER_SECOND
# Cues that start this near to their speech are set on it, or on its signing, and speech times would be no better.
_USUAL_LAG_FRAMES, _NEAR_FRAMES = 1 * FRAMES_PER_SECOND, 3 * FRAMES_PER_SECOND
_AGREEING_SHARE = 0.8
# With less of either side matched, the captions are not of this speech.
_LEAST_SHARE_FOUND = 0.25
# To speak against the captions, speech must be more than an aside, and in their language.
_LEAST_WORDS, _LEAST_HEARD_PER_WRITTEN, _LEAST_IN_VOCABULARY = 40, 0.5, 0.25
_HOLDS_IF_UNSPOKEN = 0.3


def judge_with_speech(
    judge: Callable[[Sequence[Span | None], Faults], Judgement],
    piece: Piece,
    words: Sequence[Word],
    fixed: Mapping[int, Span],
    faults: Faults,
) -> Judgement:
    """`judge` aligns the video on some cues, which may have those faults. Cues that the picture confirms stay."""
    texts, cues, is_heard = piece.texts, piece.cues, piece.caption_kind == FROM_SPEECH
    given = judge(cues, faults) if any(cues) and not is_heard else None
    if given and given.verdict.is_confirmed:
        return given
    found = Matches(cues, captions_found=1.0) if is_heard and all(cues) else match(texts, words)
    # A little speech is better than no times at all, but too little to move all the cues by.
    if max(found.captions_found, 0 if any(cues) else found.speech_found) < _LEAST_SHARE_FOUND:
        return _unmatched(given or judge(cues, faults), found, fixed)
    heard = len(texts) - found.spans.count(None)
    near = sum(_miss(old, new) <= _NEAR_FRAMES for old, new in zip(cues, found.spans, strict=True) if new)
    if agree := not is_heard and near >= _AGREEING_SHARE * heard:
        both = zip(cues, found.spans, strict=True)
        spoken = [new if new and _miss(old, new) > 2 * _NEAR_FRAMES else old for old, new in both]
    else:
        spoken = speech_cues(cues, found.spans)
    judged = judge(spoken, _FAULTS)
    verdict = judged.verdict
    if verdict.state == "no signer":
        return judged
    remarks = [verdict.detail] if verdict.detail else []
    # A few sentences may be misheard or freely reworded. A long run over other speech is not of this video.
    runs = [gap for gap in found.gaps if gap.words_written >= _LEAST_WORDS and not verdict.is_borne_out]
    if unspoken := [at for gap in runs if not _is_aside(gap.words_heard, gap.words_written) for at in gap.sentences]:
        judged = _doubting(judged, unspoken, fixed)
        remarks.append(f"the sound track says other things for {counted(len(unspoken), 'sentence')}")
    count = f"{near if agree and spoken == cues else heard:,} of {len(texts):,} sentences"
    if agree and spoken == cues:
        verdict = replace(verdict, detail=", ".join([f"the cues agree with the speech in {count}", *remarks]))
    else:
        origin = "the text and its times come from the speech" if is_heard else f"{count} were found in the speech"
        detail = ", ".join([origin, *remarks])
        state: State = verdict.state if verdict.state == "contradicted" else "speech-timed"
        verdict = replace(verdict, state=state, detail=detail, lags=lags_between(cues, spoken))
    return replace(judged, verdict=verdict)


def speech_cues(given: Sequence[Span | None], spoken: Sequence[Span | None]) -> list[Span | None]:
    """A sentence that was not heard has its own cue moved as its neighbours' were, if that puts it between them."""
    cues = list(spoken)
    moves = sorted((old.start, new.start - old.start) for old, new in zip(given, spoken, strict=True) if old and new)
    earliest = np.maximum.accumulate([span.end if span else -np.inf for span in spoken])
    latest = np.minimum.accumulate([span.start if span else np.inf for span in spoken[::-1]])[::-1]
    times, lags = np.array(moves or [(0, 0)]).T
    for at, cue in enumerate(given):
        if cue and not cues[at]:
            cue = cue.shifted(round(np.interp(cue.start, times, lags)))
            inside = Span(int(max(cue.start, earliest[at])), int(min(cue.end, latest[at])))
            cues[at] = inside if 2 * inside.length >= cue.length else None
    return [
        Span(cue.start, max(cue.end, min(after.start, cue.end + _BRIDGED_FRAMES))) if cue and after else cue
        for cue, after in zip(cues, [*cues[1:], None], strict=True)
    ]


def _miss(given: Span | None, spoken: Span) -> float:
    return abs(given.start - spoken.start - _USUAL_LAG_FRAMES) if given else np.inf


def _unmatched(judged: Judgement, found: Matches, fixed: Mapping[int, Span]) -> Judgement:
    verdict = judged.verdict
    if verdict.state == "no signer" or verdict.is_borne_out:
        return judged
    if _is_aside(found.words_heard, found.words_written) or found.speech_found >= _LEAST_SHARE_FOUND:
        note = "too little speech was heard to time the captions"
    elif found.in_vocabulary < _LEAST_IN_VOCABULARY:
        note = "the speech seems to be in another language than the captions"
    else:
        detail = f"the sound track says other things: {found.captions_found:.0%} of the captions' text was found in it"
        return replace(
            _doubting(judged, range(len(found.spans)), fixed),
            verdict=replace(verdict, state="contradicted", detail=detail),
        )
    return replace(judged, verdict=replace(verdict, detail="; ".join(filter(None, (verdict.detail, note)))))


def _is_aside(words_heard: int, words_written: int) -> bool:
    return words_heard < max(_LEAST_WORDS, _LEAST_HEARD_PER_WRITTEN * words_written)


def _doubting(judged: Judgement, sentences: Iterable[int], fixed: Mapping[int, Span]) -> Judgement:
    placements = list(judged.placements)
    for at in sentences:
        if (placement := placements[at]) and at not in fixed:
            placements[at] = replace(placement, confidence=(placement.confidence or 0) * _HOLDS_IF_UNSPOKEN)
    return replace(judged, placements=placements)
