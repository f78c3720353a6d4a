"""The `pairs.csv` of `export csv` as captions: its pairs, ids and splits, on the videos that someone has downloaded."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from sslsdata.corpus.captions.tables import NoHeaderError, Row, intact, read_table, unguarded
from sslsdata.corpus.captions.text import note
from sslsdata.corpus.captions.times import iso_dates
from sslsdata.corpus.contents import Corpus
from sslsdata.corpus.folder.downloads import ids_in_name, top_of
from sslsdata.corpus.footage.splits import SPLIT_SPELLINGS
from sslsdata.corpus.options import ChoiceOptions
from sslsdata.errors import BadFileError, Cause, UsageError
from sslsdata.records import (
    CAPTION_KINDS,
    DIGEST_ID_LENGTH,
    SPLITS,
    Box,
    Clip,
    Origin,
    Piece,
    Rejection,
    Released,
    Sentence,
    Span,
    normal_text,
    to_frames,
    to_seconds,
)
from sslsdata.store.keys import fits_text
from sslsdata.video.crop import parse_box

# The platform's formats of one video differ by a few frames.
_LENGTH_TOLERANCE_FRAMES = 12
# A section that is cut without encoding begins at the key frame before its start.
_MOST_LEAD_IN_FRAMES = 250
_LARGEST_INDEX = 100_000
_ORIGIN = [field.name for field in fields(Origin) if field.name != "section_start"]
_REQUIRED = ("id", "video", "video_length", "start", "end", "text", "split", "index")
_OPTIONAL = ("confidence", "caption_kind", "duplicate_of", "signer", "gloss", "digest", "crop", "section_start")
RELEASE_NAME = "pairs.csv"


def read_release(path: Path, options: ChoiceOptions) -> dict[str, list[Row]] | None:
    """The rows of each video, or None where there is no release. `path` is the file, or the export's folder."""
    if not (path := path / RELEASE_NAME if path.is_dir() else path).is_file():
        return None
    top = re.sub("[^a-z]", "", top_of(path).lower())
    if "videolength" not in top and path.suffix.lower() != ".xlsx":
        return None
    try:
        required, optional = dict.fromkeys(_REQUIRED, ()), dict.fromkeys((*_OPTIONAL, *_ORIGIN), ())
        rows = read_table(path, required=required, optional=optional, **options.decoding)
        names = [intact(row["video"]) for row in rows]
    except BadFileError as error:
        # Read as plain captions, a release that has lost a column would get other ids and splits.
        if isinstance(error, NoHeaderError) and "captionkind" not in top:
            return None
        raise UsageError(f"--captions {path}: {error}") from None
    if not rows:
        raise UsageError(f"--captions {path} has no pairs.")
    videos, lines = defaultdict(list), dict[str, int]()
    dates = iso_dates((row["date"] for row in rows), path.name)
    for name, row in zip(names, rows, strict=True):
        if not name:
            raise UsageError(f"{path.name}, line {row.line}: it names no video, so it is no pair. Remove it.")
        if (first := lines.setdefault(row["id"], row.line)) != row.line:
            raise UsageError(f"{path.name}, line {row.line}: line {first} has the same id.")
        videos[name].append(replace(row, cells={**row.cells, "date": dates.get(row["date"], "")}))
    return videos


@dataclass(frozen=True)
class _Published:
    """One video of a release, or a part of one, which then starts at `offset` frames of the whole."""

    name: str
    frames: int | None
    offset: int | None
    digest: str
    piece: Piece
    box: Box | None

    def fits(self, clip: Clip) -> bool:
        return self.frames is None or abs(clip.span.length - self.frames) <= _LENGTH_TOLERANCE_FRAMES


def released_corpus(
    path: Path, release: dict[str, list[Row]], clips: Mapping[str, Clip | BadFileError], origins: Mapping[str, Origin]
) -> Corpus:
    """A video is found by its content or its platform id, under any name."""
    files, parts = defaultdict(list), defaultdict(list)
    for name, clip in clips.items():
        for key in {origins[name].source_id, _digest(clip), *ids_in_name(name.partition("~")[0])} - {None, ""}:
            files[key].append(name)
    for video, rows in release.items():
        try:
            parts[video.partition("~")[0]].append(_published(video, rows))
        except (BadFileError, UsageError, ValueError) as error:
            raise UsageError(f"{path.name}, in the rows of {video}: {error}") from None
    pieces, rejected, unused = [], [], set(clips)
    for key, own in parts.items():
        names = dict.fromkeys(name for each in (key, *(part.digest for part in own)) for name in files.get(each, ()))
        candidates = {name: clips[name] for name in names if name in unused}
        found = _matched(own, [clip for clip in candidates.values() if isinstance(clip, Clip)], origins)
        unused -= {clip.name for clip in found.values()} if len(found) == len(own) else candidates.keys()
        for part in own:
            if part.name in found:
                clip = replace(found[part.name], box=found[part.name].box or part.box)
                origin = replace(part.piece.origin, section_start=None) if clip.span.start else part.piece.origin
                pieces.append(replace(part.piece, video=clip.name, clips=(clip,), origin=origin))
                continue
            taken = {each.name for each in found.values()}
            short, reason, code = _why_not(part, [clip for name, clip in candidates.items() if name not in taken])
            note(f"Videos of the release that {short}", part.name)
            reason += f" ({part.piece.origin.url})" if part.piece.origin.url else ""
            rejected += [Rejection(part.name, text, reason, code=code) for text in part.piece.texts]
    rejected += [Rejection(name, None, "not in the release", False, Cause.NOT_RELEASED) for name in sorted(unused)]
    return Corpus(tuple(pieces), tuple(rejected))


def _digest(clip: Clip | BadFileError) -> str:
    return file.digest[:DIGEST_ID_LENGTH] if isinstance(clip, Clip) and (file := clip.video or clip.features) else ""


def _matched(parts: Sequence[_Published], clips: Sequence[Clip], origins: Mapping[str, Origin]) -> dict[str, Clip]:
    """By name, the clips of the parts that share one id. A file that might be either of two parts is neither."""

    def offset_of(clip: Clip) -> int | None:
        return None if (start := origins[clip.name].section_start) is None else to_frames(start)

    def is_at_its_place(part: _Published, clip: Clip) -> bool:
        return -_LENGTH_TOLERANCE_FRAMES <= (offset_of(clip) or 0) - (part.offset or 0) <= _MOST_LEAD_IN_FRAMES

    found: dict[str, Clip] = {}
    signs: list[Callable[[_Published, Clip], object]] = [
        lambda part, clip: part.digest == _digest(clip),
        lambda part, clip: "~" in part.name and re.search(rf"{re.escape(part.name)}(?!\d)", clip.name),
        lambda part, clip: offset_of(clip) is not None and is_at_its_place(part, clip),
        lambda part, clip: offset_of(clip) is None or part.offset is None,
    ]
    for sign in signs:
        for clip in clips:
            rivals = [part for part in parts if part.name not in found and part.fits(clip) and sign(part, clip)]
            if rivals and clip not in found.values() and (len(rivals) == 1 or sign is signs[0]):
                found[rivals[0].name] = clip
    # The whole video may have been downloaded, where the release has sections of it.
    wholes = [clip for clip in clips if clip not in found.values() and offset_of(clip) is None]
    for part in (part for part in parts if part.name not in found):
        for clip in wholes if part.offset is not None and part.frames and not any(map(part.fits, wholes)) else ():
            span = Span(0, part.frames or 0).shifted(part.offset or 0)
            if span.end <= clip.span.end + _LENGTH_TOLERANCE_FRAMES:
                found[part.name] = replace(clip, span=Span(span.start, min(span.end, clip.span.end)))
    return found


def _why_not(part: _Published, clips: Sequence[Clip | BadFileError]) -> tuple[str, str, Cause]:
    """In short, in full, and as a code."""
    sound = [clip for clip in clips if isinstance(clip, Clip)]
    if any(map(part.fits, sound)):
        reason = "other parts of the video have this length too, and its file is not the one that was published"
        remedy = f"Name the later parts as the release does: {part.name.partition('~')[0]}~2"
        return "cannot be told apart", f"{reason}. {remedy}", Cause.NO_VIDEO
    if sound:
        nearest = min(sound, key=lambda clip: abs(clip.span.length - (part.frames or 0)))
        lengths = f"from {to_seconds(part.frames or 0):g} s to {to_seconds(nearest.span.length):g} s"
        reason = f"the video has changed length {lengths}, so the times may not hold"
        return "have changed length", reason, Cause.BAD_VIDEO
    if clips:
        return "cannot be read", str(clips[0]), Cause.BAD_VIDEO
    return "have gone", "the video has gone, or was not downloaded", Cause.NO_VIDEO


def _published(video: str, rows: Sequence[Row]) -> _Published:
    """Its piece has no clips yet."""
    (sentences, released), row = zip(*_sentences(rows), strict=True), rows[0]
    start, length = (row.seconds(name) if row[name] else None for name in ("section_start", "video_length"))
    origin: dict[str, Any] = {name: unguarded(row[name]) or None for name in _ORIGIN}
    piece = Piece(
        video,
        video,
        max((str(sentence.official_split) for sentence in sentences), key=SPLITS.index),
        (),
        sentences,
        caption_kind=row["caption_kind"] if row["caption_kind"] in CAPTION_KINDS else "manual",
        recording=video,
        origin=Origin(**origin, section_start=start),
        duplicate_of=unguarded(row["duplicate_of"]) or None,
        released=released,
    )
    frames, offset = (None if seconds is None else to_frames(seconds) for seconds in (length, start))
    box = parse_box(unguarded(row["crop"])) if row["crop"] else None
    return _Published(video, frames, offset, unguarded(row["digest"]), piece, box)


def _sentences(rows: Sequence[Row]) -> Iterator[tuple[Sentence, Released]]:
    for row in sorted(rows, key=lambda row: row.seconds("start")):
        span = Span.from_seconds(row.seconds("start"), row.seconds("end"))
        index = int(_number(row, "index", _LARGEST_INDEX))
        if not (split := SPLIT_SPELLINGS.get(row["split"].lower())):
            raise BadFileError(f"line {row.line}: the split is {row['split']!r}, but must be train, dev or test")
        if span.length <= 0:
            raise BadFileError(f"line {row.line}: it does not end after its start")
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", row["id"]):
            raise BadFileError(f"line {row.line}: the id {row['id']!r} is not made of letters, digits, - and _")
        # Saved in a code page, other scripts become question marks.
        forms = (unguarded(row["text"]), normal_text(unguarded(row["text"])))
        if (text := next((each for each in forms if fits_text(row["id"], each, index)), None)) is None:
            raise BadFileError(
                f"line {row.line}: the text {forms[0]!r} is not the one that was published. Take the file from the "
                "download again, and in a spreadsheet save it as CSV UTF-8. To keep a text that you have changed, "
                "add a letter to its id"
            )
        signer, gloss = (unguarded(row[name]) or None for name in ("signer", "gloss"))
        confidence = _number(row, "confidence", 1) if row["confidence"] else None
        sentence = Sentence(text, index, cue=span, official_split=split, signer=signer, gloss=gloss)
        yield sentence, Released(row["id"], confidence)


def _number(row: Row, name: str, most: int) -> float:
    if not 0 <= (value := float(row[name].replace(",", "."))) <= most:
        raise BadFileError(f"line {row.line}: the {name} is {row[name]}, but must be from 0 to {most:,}")
    return value
