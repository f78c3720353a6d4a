"""A release without video: `pairs.csv`, which corpus/folder/release.py reads back.

It names no file. A video goes by its platform id, or else by the start of its SHA-256.
"""

import csv
import re
from collections import Counter
from dataclasses import astuple
from typing import Any

from sslsdata.corpus.captions.tables import guarded
from sslsdata.corpus.folder.release import RELEASE_NAME
from sslsdata.corpus.footage.recordings import unused
from sslsdata.exports.contents import Contents, write_table
from sslsdata.exports.selection import Item
from sslsdata.records import DIGEST_ID_LENGTH, Piece, to_seconds
from sslsdata.store.keys import safe_name

_COLUMNS = (
    *("id", "video", "source_id", "url", "channel", "channel_id", "date", "licence", "video_length"),
    *("index", "start", "end", "text", "split", "confidence", "corrected", "caption_kind", "duplicate_of"),
    *("signer", "gloss", "sign_language", "language", "section_start", "crop", "digest"),
)


def write_csv(contents: Contents) -> None:
    names, taken = dict[int, str](), set[str]()
    pieces = {id(item.piece): item.piece for item in contents.items}.values()
    # Several files of one id are numbered. A published corpus's videos keep the names that it gives them.
    for piece in sorted(pieces, key=lambda piece: (piece.origin.section_start or piece.offset, piece.identity)):
        names[id(piece)] = unused(piece.public_id, taken) if _is_own_file(piece) else piece.video
    by_own_name = {(contents.sources.get(i.pair.id), i.piece.video): names[id(i.piece)] for i in contents.items}
    columns = _COLUMNS + ("source",) * bool(contents.options.add)
    rows, files = [], Counter(piece.public_id for part in contents.parts for piece in part.pieces)
    for item in sorted(contents.items, key=lambda item: (names[id(item.piece)], item.pair.start)):
        row = contents.metadata(item) | _of_the_video(item, names[id(item.piece)])
        original = by_own_name.get((contents.sources.get(item.pair.id), item.pair.duplicate_of or ""))
        row |= {"split": item.pair.split, "duplicate_of": original}
        if _is_own_file(item.piece) and files[item.piece.public_id] > 1:  # It tells parts of one download apart.
            row["digest"] = item.piece.digests[0][:DIGEST_ID_LENGTH]
        rows.append({name: row.get(name) for name in columns})
    # Without the byte-order mark, Excel garbles all but English.
    with (contents.folder / RELEASE_NAME).open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.DictWriter(file, columns)
        table.writeheader()
        for row in rows:
            cells = {name: guarded(cell) for name, cell in row.items() if isinstance(cell, str)}
            table.writerow(row | cells | ({"date": row["date"]} if (row["date"] or "")[:1].isdigit() else {}))
    for split in contents.splits:
        write_table(contents.folder / f"tables/{split}.parquet", [row for row in rows if row["split"] == split])


def _of_the_video(item: Item, name: str) -> dict[str, Any]:
    piece, box = item.piece, item.piece.clips[0].box
    row = {"video": name, "channel_id": piece.origin.channel_id, "crop": box and ",".join(map(str, astuple(box)))}
    if not _is_own_file(piece):
        return row
    # The first release named a recording after its file, and an id may have been withdrawn since.
    identity = piece.identity.partition("~")[0]
    is_public = piece.released or identity == piece.origin.source_id or re.fullmatch("[0-9a-f]{16}", identity)
    start, end = (to_seconds(edge) for edge in astuple(item.span))
    return row | {
        "id": item.pair.id if is_public else item.pair.id.replace(safe_name(piece.identity), safe_name(name)),
        "start": start,
        "end": end,
        "video_length": to_seconds(piece.frames),
        "section_start": to_seconds(piece.offset) or piece.origin.section_start,
    }


def _is_own_file(piece: Piece) -> bool:
    return bool(piece.recording) or piece.piece_id == piece.video == piece.clips[0].name
