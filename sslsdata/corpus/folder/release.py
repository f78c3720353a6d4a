"""The `pairs.csv` of `export csv` as captions: its pairs, ids and splits, on the videos that someone has downloaded."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path

from sslsdata.corpus.captions.tables import NoHeaderError, Row, intact, read_table, unguarded
from sslsdata.corpus.captions.text import note
from sslsdata.corpus.captions.times import iso_dates
from sslsdata.corpus.contents import Corpus, Measure
from sslsdata.corpus.folder.origins import ids_in_name
from sslsdata.corpus.footage.splits import SPLIT_SPELLINGS
from sslsdata.corpus.options import ChoiceOptions
from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import (
    CAPTION_KINDS,
    DIGEST_ID_LENGTH,
    SPLITS,
    Clip,
    Origin,
    Piece,
    Rejection,
    Released,
    Sentence,
    Span,
    to_frames,
    to_seconds,
)

# The platform's formats of one video differ by a few frames.
_LENGTH_TOLERANCE_FRAMES = 12
_ORIGIN = [field.name for field in fields(Origin)]
_REQUIRED = ("id", "video", "video_length", "start", "end", "text", "split", "index")
_OPTIONAL = ("confidence", "caption_kind", "duplicate_of", "signer", "gloss", *_ORIGIN)
_HEADER_BYTES = 4000
RELEASE_NAME = "pairs.csv"


def read_release(path: Path, options: ChoiceOptions) -> dict[str, list[Row]] | None:
    """The rows of each video, or None where there is no release. `path` is the file, or the export's folder."""
    if not (path := path / RELEASE_NAME if path.is_dir() else path).is_file():
        return None
    with path.open("rb") as file:
        top = re.sub(rb"[^a-z]", b"", file.read(_HEADER_BYTES).lower())
    if b"videolength" not in top:
        return None
    try:
        required, optional = dict.fromkeys(_REQUIRED, ()), dict.fromkeys(_OPTIONAL, ())
        rows = read_table(path, required=required, optional=optional, **options.decoding)
        names = [intact(row["video"]) for row in rows]
    except BadFileError as error:
        # Read as plain captions, a release that has lost a column would get other ids and splits.
        if isinstance(error, NoHeaderError) and b"captionkind" not in top:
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


def released_corpus(
    path: Path,
    release: Mapping[str, Sequence[Row]],
    videos: Mapping[str, Path | None],
    origins: Mapping[str, Origin],
    measure: Measure,
) -> Corpus:
    """A video is found by its platform id or its content, under any name."""
    clips, candidates = measure(videos), defaultdict(list)
    for name, clip in clips.items():
        file = (clip.video or clip.features) if isinstance(clip, Clip) else None
        for key in {origins[name].source_id, file and file.digest[:DIGEST_ID_LENGTH], *ids_in_name(name)}:
            candidates[key].append(name)
    pieces, rejected, unused = [], [], set(clips)
    for video, rows in release.items():
        try:
            sentences, released = zip(*_sentences(rows), strict=True)
            frames = to_frames(rows[0].seconds("video_length")) if rows[0]["video_length"] else None
        except (BadFileError, ValueError) as error:
            raise UsageError(f"{path.name}, in the rows of {video}: {error}") from None
        free = [name for name in candidates.get(video.partition("~")[0], ()) if name in unused]
        found = _fitting({name: clips[name] for name in free}, frames)
        if isinstance(found, Clip):
            unused.remove(found.name)
            pieces.append(_piece(video, found, rows[0], sentences, released))
            continue
        where = f" ({unguarded(rows[0]['url'])})" if rows[0]["url"] else ""
        note(f"Videos of the release that {found[0]}", video)
        rejected += [Rejection(video, sentence.text, found[1] + where) for sentence in sentences]
    unused -= {name for video in {row.video for row in rejected} for name in candidates.get(video, ())}
    rejected += [Rejection(name, None, "it is not in the release", failed=False) for name in sorted(unused)]
    return Corpus(tuple(pieces), tuple(rejected))


def _fitting(clips: Mapping[str, Clip | BadFileError], frames: int | None) -> Clip | tuple[str, str]:
    """The clip, or what is wrong: in short, and in full."""
    sound = [clip for clip in clips.values() if isinstance(clip, Clip)]
    if not sound:
        broken = [("cannot be read", str(reason)) for reason in clips.values()]
        return broken[0] if broken else ("have gone", "the video has gone, or was not downloaded")
    nearest = min(sound, key=lambda clip: abs(clip.span.length - (frames or 0)))
    if frames is None or abs(nearest.span.length - frames) <= _LENGTH_TOLERANCE_FRAMES:
        return nearest
    lengths = f"from {to_seconds(frames):g} s to {to_seconds(nearest.span.length):g} s"
    return "have changed length", f"the video has changed length {lengths}, so the times may not hold"


def _sentences(rows: Sequence[Row]) -> Iterator[tuple[Sentence, Released]]:
    for row in sorted(rows, key=lambda row: row.seconds("start")):
        span = Span.from_seconds(row.seconds("start"), row.seconds("end"))
        if not (split := SPLIT_SPELLINGS.get(row["split"].lower())):
            raise BadFileError(f"line {row.line}: the split is {row['split']!r}, but must be train, dev or test")
        if span.length <= 0:
            raise BadFileError(f"line {row.line}: it does not end after its start")
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", row["id"]):
            raise BadFileError(f"line {row.line}: the id {row['id']!r} is not made of letters, digits, - and _")
        confidence = float(row["confidence"].replace(",", ".")) if row["confidence"] else None
        sentence = Sentence(
            unguarded(row["text"]),
            int(float(row["index"])),
            cue=span,
            official_split=split,
            signer=unguarded(row["signer"]) or None,
            gloss=unguarded(row["gloss"]) or None,
        )
        yield sentence, Released(row["id"], confidence)


def _piece(video: str, clip: Clip, row: Row, sentences: Sequence[Sentence], released: Sequence[Released]) -> Piece:
    return Piece(
        video,
        clip.name,
        max((str(sentence.official_split) for sentence in sentences), key=SPLITS.index),
        (clip,),
        tuple(sentences),
        caption_kind=row["caption_kind"] if row["caption_kind"] in CAPTION_KINDS else "manual",
        recording=video,
        origin=Origin(**{name: unguarded(row[name]) or None for name in _ORIGIN}),
        duplicate_of=unguarded(row["duplicate_of"]) or None,
        released=tuple(released),
    )
