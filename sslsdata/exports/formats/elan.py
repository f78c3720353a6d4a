"""ELAN: `VIDEO.eaf`, with the tiers SENTENCE and SIGN. Its properties let `import-corrections` see what was edited."""

import json
import mimetypes
import os
from collections.abc import Sequence
from pathlib import Path

import pympi

from sslsdata.exports.contents import Contents, file_for_video, storable
from sslsdata.exports.selection import Item
from sslsdata.records import FRAMES_PER_SECOND, SENTENCE_TIER, SIGN_TIER, Span, to_seconds
from sslsdata.store.corrections import transcripts_of
from sslsdata.store.signs import spans_of

_MILLISECONDS_PER_FRAME = 1000 // FRAMES_PER_SECOND


def write_elan(contents: Contents) -> None:
    transcripts = transcripts_of(contents.parts[0].pieces)
    for video, items in contents.by_video():
        document = pympi.Elan.Eaf(author="sslsdata")
        document.remove_tier("default")
        document.properties.clear()
        document.add_property("sslsdata:video", video)
        whole = transcripts[video]
        document.add_property("sslsdata:recording", json.dumps([whole.recording, to_seconds(whole.frames)]))
        path = file_for_video(contents.folder, video, ".eaf")
        if media := contents.media.get(video):
            media = contents.destination / f"{video}.mp4" if media.is_relative_to(contents.folder) else media
            _link(document, media, contents.destination / path.relative_to(contents.folder))
        _annotate(document, items, contents)
        # Without this, ELAN may give a deleted annotation's id to a new one.
        document.add_property("lastUsedAnnotationId", document.maxaid)
        document.to_file(path)


def _link(document: pympi.Elan.Eaf, media: Path, path: Path) -> None:
    """ELAN tries the relative link when the files have moved. It writes both as plain paths, with no escapes."""
    relative = None
    if media.drive == path.drive:
        steps = Path(os.path.relpath(media, path.parent)).as_posix()
        relative = steps if steps.startswith("../") else f"./{steps}"
    kind = mimetypes.guess_type(media.name)[0] or ""
    url = f"file:///{media.as_posix().removeprefix('/')}"
    document.add_linked_file(url, relative, kind if kind.startswith("video/") else "video/*")


def _annotate(document: pympi.Elan.Eaf, items: Sequence[Item], contents: Contents) -> None:
    spans = _without_overlaps([Span.from_seconds(item.pair.start, item.pair.end) for item in items])
    document.add_tier(SENTENCE_TIER)
    for item, span in zip(items, spans, strict=True):
        document.add_annotation(SENTENCE_TIER, *_milliseconds(span), storable(item.pair.text))
        document.add_property(f"sslsdata:text:{item.pair.id}", storable(item.pair.text))
        document.add_property(f"sslsdata:pair:a{document.maxaid}", json.dumps([item.pair.id, *_milliseconds(span)]))
    if contents.signs:
        document.add_tier(SIGN_TIER)
        for item, span in zip(items, spans, strict=True):
            segments = contents.signs.get(item.pair.id)
            for number, sign in enumerate(spans_of(segments.edges) if segments else (), 1):
                if shown := sign.intersection(span):
                    document.add_annotation(SIGN_TIER, *_milliseconds(shown), str(number))


def _without_overlaps(spans: Sequence[Span]) -> list[Span]:
    """A tier cannot hold two annotations at one time, so one that overlaps the next ends where that begins."""
    starts: list[int] = []
    for span in spans:
        starts.append(max(span.start, starts[-1] + 1) if starts else span.start)
    ends = [max(span.end, start + 1) for span, start in zip(spans, starts, strict=True)]
    return list(map(Span, starts, map(min, ends, [*starts[1:], ends[-1]])))


def _milliseconds(span: Span) -> tuple[int, int]:
    return span.start * _MILLISECONDS_PER_FRAME, span.end * _MILLISECONDS_PER_FRAME
