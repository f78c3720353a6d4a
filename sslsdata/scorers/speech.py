"""Finds each caption in a transcript, and takes the times of the speech as cues.

Each sentence is aligned with the whole transcript, and of the places where it fits the best chain in order is kept.
Scores are in nats against chance, so a rare word counts for more than a common one.
"""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sslsdata.alignment.confidence import Speech
from sslsdata.corpus.captions.text import words_of
from sslsdata.corpus.speech import Word
from sslsdata.messages import counted
from sslsdata.records import FRAMES_PER_SECOND, FROM_SPEECH, Piece, Span

# Only a word's beginning is compared, since endings are what is most often inflected or misheard.
_STEM_LETTERS = 5
# The chance that a caption's word is heard as written, and the cost of a word that only one side has.
_HEARD_AS_WRITTEN = 0.6
_UNPAIRED_COST = 1.0
# No word is counted as rarer than this, for a topic repeats its own words.
_RAREST_SHARE = 1 / 300
# A match must beat the number of places where it could have been by chance, by this much.
_MARGIN = 3.0
_PLACES_KEPT = 8
_MOST_PAUSE_FRAMES = 125
_PAUSE_WORDS = 4
_MOST_WORDS_ADDED = 4
_CLEAR_PAUSE_FRAMES = 8
_MOST_EDGE_PAUSE_FRAMES = 50


@dataclass(frozen=True)
class Gap:
    """A run of sentences that were not found, and how many words were heard where they should have been."""

    sentences: range
    words_written: int
    words_heard: int


@dataclass(frozen=True)
class Matches:
    """`spans` has when each sentence was spoken, or None. The shares are of words.

    `captions_found` and `speech_found` lie in matched sentences. `in_vocabulary` were heard anywhere at all.
    """

    spans: list[Span | None]
    captions_found: float = 0.0
    speech_found: float = 0.0
    in_vocabulary: float = 0.0
    words_written: int = 0
    words_heard: int = 0
    gaps: Sequence[Gap] = ()


@dataclass(frozen=True, slots=True)
class _Place:
    """A sentence fits the transcript's tokens from `first` up to `stop`, but for some of its own at each end."""

    sentence: int
    score: float
    first: int
    stop: int
    unpaired_before: int
    unpaired_after: int


def tokens_of(text: str) -> list[str]:
    return [word[:_STEM_LETTERS] for word in words_of(text)]


def match(texts: Sequence[str], words: Sequence[Word]) -> Matches:
    heard = _Heard(words)
    written = [np.array([heard.numbers.get(token, -1) for token in tokens_of(text)], int) for text in texts]
    count = sum(map(len, written))
    if not count or not len(heard.tokens):
        return Matches([None] * len(texts))
    places = _find(heard, written, range(len(texts)), 0, len(heard.tokens))
    spans: list[Span | None] = [None] * len(texts)
    ranges = list(_widened(heard, places))
    for sentence, first, stop in ranges:
        start, end = heard.edges[first, 0], heard.edges[stop - 1, 1]
        spans[sentence] = Span(round(start), max(round(end), round(start) + 1))
    neighbours = itertools.pairwise([(-1, 0, 0), *ranges, (len(texts), len(heard.tokens), 0)])
    return Matches(
        spans,
        captions_found=sum(len(written[place.sentence]) for place in places) / count,
        speech_found=sum(stop - first for _, first, stop in ranges) / len(heard.tokens),
        in_vocabulary=sum(int((tokens >= 0).sum()) for tokens in written) / count,
        words_written=count,
        words_heard=len(heard.tokens),
        gaps=[
            Gap(range(before + 1, after), sum(map(len, written[before + 1 : after])), first - stop)
            for (before, _, stop), (after, first, _) in neighbours
            if after > before + 1
        ],
    )


class _Heard:
    """The transcript as numbered tokens. `pauses` has the frames before each, and after the last."""

    def __init__(self, words: Sequence[Word]) -> None:
        self.numbers: dict[str, int] = {}
        numbers, edges, stops = [], list[tuple[float, float]](), []
        for word in words:
            tokens = tokens_of(word.text)
            numbers += [self.numbers.setdefault(token, len(self.numbers)) for token in tokens]
            edges += itertools.pairwise(np.linspace(word.span.start, word.span.end, len(tokens) + 1))
            stops += [len(numbers)] * word.ends_sentence
        self.tokens, self.edges = np.array(numbers, int), np.array(edges).reshape(-1, 2)
        self.pauses = np.concatenate([[np.inf], self.edges[1:, 0] - self.edges[:-1, 1], [np.inf]])
        order = np.argsort(self.tokens, kind="stable")
        self.places_of = np.split(order, np.cumsum(np.bincount(self.tokens))[:-1])
        self.follows_stop = np.isin(np.arange(len(self.pauses)), stops)
        shares = (np.bincount(self.tokens) - 1) / len(numbers) if numbers else np.zeros(0)
        self.gains = np.log(_HEARD_AS_WRITTEN / np.clip(shares, _RAREST_SHARE, _HEARD_AS_WRITTEN / 2))
        # A place on this line is a word's worth from the next, and more across a long pause.
        silences = np.append(0, self.pauses[1:-1]) // _MOST_PAUSE_FRAMES
        self.positions = np.cumsum(1 + _PAUSE_WORDS * silences)[: len(numbers)]


def _find(heard: _Heard, written: Sequence[np.ndarray], sentences: range, first: int, stop: int) -> list[_Place]:
    """Between two matches there are fewer places to fit by chance, so weaker matches count there."""
    if not sentences or first >= stop:
        return []
    least = _MARGIN + np.log((stop - first) * len(sentences))
    chain = _best_chain([_places(heard, at, written[at], first, stop, least) for at in sentences], least)
    if not chain:
        return []
    found, sentence = [], sentences.start
    for place in chain:
        found += [*_find(heard, written, range(sentence, place.sentence), first, place.first), place]
        sentence, first = place.sentence + 1, place.stop
    return found + _find(heard, written, range(sentence, sentences.stop), first, stop)


def _places(heard: _Heard, sentence: int, tokens: np.ndarray, first: int, stop: int, least: float) -> list[_Place]:
    """The best alignments that end at each pair of equal tokens. Only such pairs are visited, which keeps it quick."""
    # For each pair so far, in the transcript's order. A route is its first place, and its first and last own token.
    ends, scores = np.zeros(0, int), np.zeros(0)
    routes = np.zeros((0, 3), int)
    for own, token in enumerate(tokens.tolist()):
        if token < 0:
            continue
        at = heard.places_of[token]
        at = at[slice(*np.searchsorted(at, (first, stop)))]
        new_scores, new_routes = np.zeros(len(at)), np.stack([at, *np.full((2, len(at)), own)], axis=1)
        if len(ends):
            reach = scores + _UNPAIRED_COST * heard.positions[ends]
            leaders = np.maximum.accumulate(np.where(reach >= np.maximum.accumulate(reach), np.arange(len(ends)), 0))
            earlier = np.searchsorted(ends, at)
            before = leaders[earlier - 1]
            carried = np.where(earlier > 0, reach[before] - _UNPAIRED_COST * (heard.positions[at] - 1), 0)
            new_routes[carried > 0, :2], new_scores = routes[before[carried > 0], :2], np.maximum(carried, 0)
        order = np.argsort(np.append(ends, at), kind="stable")
        ends, routes = np.append(ends, at)[order], np.vstack([routes, new_routes])[order]
        scores = np.append(scores, new_scores + heard.gains[token] + _UNPAIRED_COST)[order]
    scores -= _UNPAIRED_COST * len(tokens)
    places: list[_Place] = []
    while len(places) < _PLACES_KEPT and len(scores) and scores[best := int(scores.argmax())] > least:
        (begin, own_first, own_last), end = routes[best].tolist(), int(ends[best])
        places.append(_Place(sentence, float(scores[best]), begin, end + 1, own_first, len(tokens) - 1 - own_last))
        scores[(ends >= begin) & (routes[:, 0] <= end)] = -np.inf
    return places


def _best_chain(candidates: Sequence[Sequence[_Place]], least: float) -> list[_Place]:
    """At most one place for each sentence, in order. Neighbours may claim a few of the same words."""
    # The best chain that ends by each of `middles`, as its total and a linked list.
    middles: list[float] = [-1.0]
    chains: list[tuple[float, tuple | None]] = [(0.0, None)]
    for places in candidates:
        earlier = [chains[bisect.bisect_right(middles, place.first) - 1] for place in places]
        for place, (total, links) in zip(places, earlier, strict=True):
            total, middle = total + place.score - least, (place.first + place.stop) / 2
            at = bisect.bisect_right(middles, middle)
            if total > chains[at - 1][0]:
                beaten = bisect.bisect_right(chains, total, lo=at, key=lambda chain: chain[0])
                middles[at:beaten], chains[at:beaten] = [middle], [(total, (place, links))]
    chain, links = [], chains[-1][1]
    while links:
        place, links = links
        chain.append(place)
    return chain[::-1]


def _widened(heard: _Heard, places: Sequence[_Place]) -> Iterator[tuple[int, int, int]]:
    """Each sentence with its first token and the one after its last, including those at its ends that did not pair."""
    taken = 0
    for place, following in itertools.zip_longest(places, places[1:]):
        room = following.first if following else len(heard.tokens)
        first = _edge(heard, max(place.first, taken), place.unpaired_before, taken)
        taken = max(_edge(heard, min(place.stop, room), place.unpaired_after, room), first + 1)
        yield place.sentence, first, taken


def _edge(heard: _Heard, paired: int, unpaired: int, limit: int) -> int:
    """Outwards from the last paired token: a full stop or a pause, near where the unpaired words would end."""
    step = 1 if limit > paired else -1
    edges = paired + step * np.arange(min(abs(limit - paired), unpaired + _MOST_WORDS_ADDED) + 1)
    pauses = heard.pauses[edges]
    clarity = heard.follows_stop[edges] + np.minimum(pauses / _CLEAR_PAUSE_FRAMES, 1)
    is_beyond = np.cumsum(np.append(False, pauses[:-1] > _MOST_EDGE_PAUSE_FRAMES)) > 0
    misses = np.abs(np.arange(len(edges)) - unpaired) / _MOST_WORDS_ADDED
    return int(edges[np.where(is_beyond, -np.inf, clarity - misses).argmax()])


# Signing goes on through the speaker's pauses, as subtitles do.
_BRIDGED_FRAMES = 3 * FRAMES_PER_SECOND
# Cues that start this near to their speech are set on it, or on its signing, and speech times would be no better.
_USUAL_LAG_FRAMES, _NEAR_FRAMES = 1 * FRAMES_PER_SECOND, 3 * FRAMES_PER_SECOND
_AGREEING_SHARE = 0.8
# With less of either side matched, the captions are not of this speech.
_LEAST_SHARE_FOUND = 0.25
# To speak against the captions, speech must be more than an aside, and in their language.
_LEAST_WORDS, _LEAST_HEARD_PER_WRITTEN, _LEAST_IN_VOCABULARY = 40, 0.5, 0.25


def heard_in(piece: Piece, words: Sequence[Word]) -> Speech:
    """Return what the transcript says of the piece's captions."""
    texts, cues = piece.texts, piece.cues
    if piece.caption_kind == FROM_SPEECH and all(cues):
        return Speech(speech_cues(cues, cues), detail="the text and its times come from the speech")
    found = match(texts, words)
    # A little speech is better than no times at all, but too little to move all the cues by.
    if max(found.captions_found, 0 if any(cues) else found.speech_found) < _LEAST_SHARE_FOUND:
        if _is_aside(found.words_heard, found.words_written) or found.speech_found >= _LEAST_SHARE_FOUND:
            return Speech(detail="too little speech was heard to time the captions")
        if found.in_vocabulary < _LEAST_IN_VOCABULARY:
            return Speech(detail="the speech seems to be in another language than the captions")
        detail = f"the sound track says other things: {found.captions_found:.0%} of the captions' text was found in it"
        return Speech(unspoken=range(len(texts)), detail=detail)
    heard, both = len(texts) - found.spans.count(None), list(zip(cues, found.spans, strict=True))
    near = sum(_miss(old, new) <= _NEAR_FRAMES for old, new in both if new)
    if agree := near >= _AGREEING_SHARE * heard:
        spoken = [new if new and _miss(old, new) > 2 * _NEAR_FRAMES else old for old, new in both]
    else:
        spoken = speech_cues(cues, found.spans)
    if spoken == cues:
        detail = f"the cues agree with the speech in {near:,} of {len(texts):,} sentences"
    else:
        detail = f"{heard:,} of {len(texts):,} sentences were found in the speech"
    # A few sentences may be misheard or freely reworded. A long run over other speech is not of this video.
    runs = [gap for gap in found.gaps if gap.words_written >= _LEAST_WORDS]
    if unspoken := [at for gap in runs if not _is_aside(gap.words_heard, gap.words_written) for at in gap.sentences]:
        detail += f", the sound track says other things for {counted(len(unspoken), 'sentence')}"
    return Speech(spoken, unspoken, detail, agree)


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


def _is_aside(words_heard: int, words_written: int) -> bool:
    return words_heard < max(_LEAST_WORDS, _LEAST_HEARD_PER_WRITTEN * words_written)
