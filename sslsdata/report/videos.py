"""What the page needs of each video. Times are frames of the video's clock. scripts/corpus.js reads this."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from posixpath import commonprefix, relpath
from typing import Any

import numpy as np

from sslsdata.corrections.decision import Correction
from sslsdata.corrections.log import Applied, Unapplied
from sslsdata.corrections.transcripts import transcripts_of
from sslsdata.records import Clip, Pair, Piece, to_frames
from sslsdata.segmentation.placement import Placement

_FRAMES_PER_POINT = 5


def describe_videos(
    pieces: Sequence[Piece],
    pairs: Iterable[Pair],
    timelines: Mapping[str, Sequence[int]],
    withheld: Mapping[str, Mapping[int, Placement]],
    reviews: Mapping[str, Mapping[str, Any]],
    root: Path,
) -> dict[str, Any]:
    own_pairs: dict[str, dict[int, Pair]] = defaultdict(dict)
    for pair in pairs:
        own_pairs[pair.piece_id][pair.index] = pair
    sources = {clip.video.path for piece in pieces for clip in piece.clips if clip.video}
    folder = commonprefix([path.as_uri() for path in sources]).rpartition("/")[0]
    videos = [
        {
            "name": transcript.video,
            "recording": transcript.recording,
            "frames": transcript.frames,
            "pieces": [
                {
                    "start": piece.offset,
                    "end": piece.offset + piece.frames,
                    "sources": [_source(clip, folder) for clip in piece.clips] if piece.has_video else [],
                    "evidence": _evidence(timelines.get(piece.piece_id, ()), piece.frames),
                    "withheld": {at: _withheld(each, piece) for at, each in withheld.get(piece.piece_id, {}).items()},
                    **reviews.get(piece.piece_id, {}),
                    **_sentences(piece, own_pairs.get(piece.piece_id, {})),
                }
                for piece in transcript.pieces
            ],
        }
        for transcript in transcripts_of(pieces).values()
    ]
    return {"videos": videos, "sourceFolders": [_relative_url(folder, root.as_uri()), folder] if sources else []}


def describe_reviews(applied: Iterable[Applied], unapplied: Iterable[Unapplied]) -> dict[str, dict[str, Any]]:
    """By `piece_id`, and within each table by position: what the workspace holds of decisions."""
    reviews: dict[str, dict[str, Any]] = defaultdict(lambda: {"verdicts": {}, "known": {}, "disputes": {}})
    for each in applied:
        reviews[each.piece_id]["verdicts"][each.position] = each.correction.verdict
        reviews[each.piece_id]["known"][each.position] = _stamps(each.opinions)
    for waiting in unapplied:
        if waiting.home:
            piece_id, position = waiting.home
            reviews[piece_id]["known"][position] = _stamps(waiting.opinions)
            reviews[piece_id]["disputes"][position] = waiting.reason if waiting.is_disputed else None
    return reviews


def _stamps(decisions: Iterable[Correction]) -> list[str]:
    """As the page itself writes times."""
    return [each.stamp.isoformat(timespec="milliseconds").replace("+00:00", "Z") for each in decisions]


def _withheld(placement: Placement, piece: Piece) -> dict[str, Any]:
    return {"span": astuple(placement.span.shifted(piece.offset)), "confidence": _rounded_down(placement.confidence)}


def _rounded_down(confidence: float | None) -> float | None:
    return confidence and int(confidence * 10_000) / 10_000


def _sentences(piece: Piece, pairs: Mapping[int, Pair]) -> dict[str, Any]:
    """A row for each sentence, with or without a pair. What all ids or clips begin with is given once."""
    id_prefix = commonprefix([pair.id for pair in pairs.values()])
    clip_prefix = commonprefix([pair.clip for pair in pairs.values() if pair.clip])
    captions = [(sentence.index, sentence.text, sentence.cue) for sentence in piece.sentences]
    rows = []
    for index, text, cue in captions or [(index, "", None) for index in pairs]:
        row: list[object] = [text, cue and (cue.start + piece.offset, cue.end + piece.offset)]
        if pair := pairs.get(index):
            row += [
                (to_frames(pair.start), to_frames(pair.end)),
                _rounded_down(pair.confidence),
                pair.id.removeprefix(id_prefix),
                pair.clip and pair.clip.removeprefix(clip_prefix),
            ]
        rows.append(row)
    return {"captioned": bool(captions), "idPrefix": id_prefix, "clipPrefix": clip_prefix, "sentences": rows}


def _source(clip: Clip, folder: str) -> list[object]:
    assert clip.video
    url = clip.video.path.as_uri().removeprefix(folder)
    return [url, clip.span.start, clip.span.length, clip.box and astuple(clip.box)]


def _relative_url(url: str, base: str) -> str:
    """Lets the workspace and the videos move together."""
    return "./" + relpath(url.removeprefix("file:"), base.removeprefix("file:"))


def _evidence(timeline: Sequence[int], frames: int) -> str:
    """A byte for each point, in base64. Short pieces come with more points than the page can show."""
    values = np.array(timeline, np.uint8)
    if len(values) > (points := max(frames // _FRAMES_PER_POINT, 1)):
        values = np.maximum.reduceat(values, np.arange(points) * len(values) // points)
    return base64.b64encode(values.tobytes()).decode()
