"""Sentences that lose their pairs to a corrected neighbour, and not for any fault of their own."""

from collections.abc import Mapping

from sslsdata.records import Piece, Span

CROWDED_OUT = "no room: a corrected neighbour was moved over its place. Move this sentence too, or take that back"


def is_crowded_out(piece: Piece, position: int, corrections: Mapping[int, Span | None]) -> bool:
    """True if fixed spans shut out the sentence's cue, or leave it under half the time that its text usually gets."""
    fixed = {at: span for at, span in corrections.items() if span}
    before = max((at for at in fixed if at < position), default=-1)
    after = min((at for at in fixed if at > position), default=len(piece.sentences))
    room = Span(fixed[before].end if before in fixed else 0, fixed[after].start if after in fixed else piece.frames)
    cue = piece.sentences[position].cue
    share = sum(map(len, piece.texts[before + 1 : after])) / max(sum(map(len, piece.texts)), 1)
    return bool(cue and not cue.intersection(room)) or room.length < share * piece.frames / 2
