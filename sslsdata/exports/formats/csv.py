"""A release without video: `pairs.csv`. `corpora/folder/release.py` reads it back.

It names no file. A video goes by its platform id, or else by the start of its SHA-256.
"""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from sslsdata.corpus.captions.tables import guarded
from sslsdata.corpus.folder.release import RELEASE_NAME
from sslsdata.exports.contents import Contents, Item
from sslsdata.records import Piece, to_seconds

_COLUMNS = (
    *("id", "video", "source_id", "url", "channel", "channel_id", "date", "licence", "video_length"),
    *("index", "start", "end", "text", "split", "confidence", "corrected", "caption_kind", "duplicate_of"),
    *("signer", "gloss"),
)


def write(contents: Contents) -> None:
    names = _public_names(contents.items)
    by_own_name = {video: name for (video, _), name in names.items()}
    # Without the byte-order mark, Excel garbles all but English.
    with (contents.folder / RELEASE_NAME).open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.DictWriter(file, _COLUMNS, extrasaction="ignore")
        table.writeheader()
        for item in sorted(contents.items, key=lambda item: (names[_key(item.piece)], item.pair.start)):
            pair, piece = item.pair, item.piece
            row = item.metadata() | asdict(piece.origin)
            row |= {
                "video": names[_key(piece)],
                "video_length": to_seconds(piece.frames) if _is_whole_file(piece) else None,
                "split": pair.split,
                "duplicate_of": pair.duplicate_of and by_own_name.get(pair.duplicate_of),
            }
            cells = {name: guarded(cell) for name, cell in row.items() if isinstance(cell, str)}
            table.writerow(row | cells | ({"date": pair.date} if (pair.date or "")[:1].isdigit() else {}))


def _public_names(items: Sequence[Item]) -> dict[tuple[str, str], str]:
    """Several files of one id are numbered. A published corpus's videos keep the names that it gives them."""
    names, seen = {}, Counter[str]()
    for key, piece in {_key(item.piece): item.piece for item in items}.items():
        name = piece.public_id if _is_whole_file(piece) else piece.video
        seen[name] += 1
        names[key] = name if seen[name] == 1 else f"{name}~{seen[name]}"
    return names


def _key(piece: Piece) -> tuple[str, str]:
    """Two workspaces may each have a video of one name."""
    return piece.video, piece.public_id


def _is_whole_file(piece: Piece) -> bool:
    return bool(piece.recording) or piece.piece_id == piece.video == piece.clips[0].name
