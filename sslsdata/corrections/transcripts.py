"""Each video's sentences in one run, however it is chunked, and how to find one again after the captions change."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from sslsdata.records import Piece, normal_text
from sslsdata.store.keys import key_of, sentence_ids

NEIGHBOURS = 3


@dataclass(frozen=True)
class Context:
    """Where a sentence stood: which of how many with its text, and the texts on each side, nearest first."""

    occurrence: int
    occurrences: int
    before: tuple[str, ...]
    after: tuple[str, ...]


class Texts:
    """A run of sentences. A place is a position in it."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = [normal_text(text) for text in texts]
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, text in enumerate(self.texts):
            self._places[text].append(place)

    def places_of(self, text: str) -> Sequence[int]:
        return self._places.get(normal_text(text), ())

    def context(self, place: int) -> Context:
        places = self._places[self.texts[place]]
        return Context(places.index(place), len(places), *self._sides(place))

    def find(self, text: str, context: Context) -> list[int]:
        """The places that may be this sentence: none if it is gone, and several if its repeats look alike."""
        places = self.places_of(text)
        if len(places) == context.occurrences == 1:
            return list(places)
        low, high = self._anchor(context.before, text), self._anchor(context.after, text)
        between = [place for place in places if (low is None or low < place) and (high is None or place < high)]
        agreements = {place: self._agreement(place, context) for place in between}
        best = max(agreements.values(), default=0)
        likeliest = [place for place in between if agreements[place] == best]
        if len(places) == context.occurrences and places[context.occurrence] in likeliest:
            return [places[context.occurrence]]
        return likeliest if best or (low is not None and high is not None) else []

    def _sides(self, place: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
        before = self.texts[max(place - NEIGHBOURS, 0) : place]
        return tuple(reversed(before)), tuple(self.texts[place + 1 : place + 1 + NEIGHBOURS])

    def _anchor(self, neighbours: Sequence[str], text: str) -> int | None:
        """The nearest former neighbour that still stands once, and only once."""
        found = (self.places_of(other) for other in neighbours if normal_text(other) != normal_text(text))
        return next((places[0] for places in found if len(places) == 1), None)

    def _agreement(self, place: int, context: Context) -> int:
        """How many neighbours are as they were, counting outwards to the first that differs."""
        return sum(
            len(list(takewhile(lambda pair: pair[0] == normal_text(pair[1]), zip(now, then, strict=False))))
            for now, then in zip(self._sides(place), (context.before, context.after), strict=True)
        )


@dataclass(frozen=True, eq=False)
class Transcript:
    """One video's pieces, in order of time. All else is worked out when it is first needed."""

    video: str
    pieces: tuple[Piece, ...]

    @property
    def identity(self) -> str:
        return self.pieces[0].identity if self.pieces else self.video

    @cached_property
    def sentences(self) -> Texts:
        return Texts(sentence.text for piece in self.pieces for sentence in piece.sentences)

    @cached_property
    def homes(self) -> list[tuple[Piece, int]]:
        """For each place, the piece that holds it and its position there."""
        return [(piece, position) for piece in self.pieces for position in range(len(piece.sentences))]

    @cached_property
    def places_by_id(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.ids)}

    @cached_property
    def ids(self) -> list[str]:
        return [name for names in sentence_ids(self.pieces).values() for name in names]

    @cached_property
    def recording(self) -> str:
        """Stored corrections hold this digest, so the way to work it out must never change."""
        files = (clip.video or clip.features for piece in self.pieces for clip in piece.clips)
        return key_of("recording", list(dict.fromkeys(file.digest for file in files if file)))

    @cached_property
    def frames(self) -> int:
        return max(piece.offset + piece.frames for piece in self.pieces)


def transcripts_of(pieces: Iterable[Piece]) -> dict[str, Transcript]:
    by_video = defaultdict(list)
    for piece in pieces:
        by_video[piece.video].append(piece)
    return {video: Transcript(video, tuple(sorted(own, key=lambda p: p.offset))) for video, own in by_video.items()}
