"""Puts a page together from its template, styles and scripts, and packs one with footage for each reviewer.

A reviewer's page holds no confidence, cue or neighbouring span, so nothing but the signing can sway the reviewer. It
names no video, file or folder.
"""

import base64
import hashlib
import shutil
from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from sslsdata.alignment.metrics import SURE
from sslsdata.corpus.footage.fingerprints import footage_key
from sslsdata.corpus.footage.overlaps import Coverage
from sslsdata.records import FRAMES_PER_SECOND, Clip, Piece, Span, to_frames
from sslsdata.review.samples import Drawn, Sample
from sslsdata.runner.workers import Workers
from sslsdata.store.clips import Cuts, write_cuts
from sslsdata.store.corrections import Transcript, transcripts_of
from sslsdata.store.files import write_text
from sslsdata.store.keys import key_of
from sslsdata.store.texts import NEIGHBOURS
from sslsdata.store.workspace import Workspace
from sslsdata.video.cut import cut_clips
from sslsdata.video.read import displayed_size

# Browsers load no modules from file://, so these are joined into one script, in this order.
_SCRIPTS = (
    *("dom", "corpus", "spans", "decisions", "timeline", "media", "player", "dragging"),
    *("overview", "videos", "rejected", "signs", "queue", "captions", "review", "keys", "main"),
)
_STYLES = ("base", "overview", "review", "signs")
PAGE = "review.html"
# Hand shapes can still be read at this shorter side.
_LARGEST_SIDE_PIXELS = 360


def render_page(data: Mapping[str, object]) -> str:
    """Users' text reaches the page only as JSON, which the scripts only ever show as text."""
    script = "\n".join(['"use strict";', *(_read(f"scripts/{name}.js") for name in _SCRIPTS)])
    style = "\n".join(_read(f"styles/{name}.css") for name in _STYLES)
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "media-src 'self' file:; img-src 'self' file: data:; base-uri 'none'; form-action 'none'"
    )
    constants = {"rate": FRAMES_PER_SECOND, "confident": SURE, "neighbours": NEIGHBOURS, "imported": []}
    encoded = msgspec.json.encode({**constants, **data}, enc_hook=lambda number: number.item()).decode()
    # Without "<", no text can end the element that holds it.
    encoded = encoded.replace("<", "\\u003c")
    return Template(_read("page.html")).substitute(policy=policy, style=style, script=script, data=encoded)


def _read(name: str) -> str:
    return files("sslsdata.review").joinpath("page", name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def write_folders(
    workspace: Workspace, sample: Sample, pieces: Sequence[Piece], context: float, excluded: Coverage, workers: Workers
) -> tuple[list[Path], dict[str, str]]:
    """Returns the folders, and by video why its footage could not be cut."""
    transcripts, root, margin = transcripts_of(pieces), workspace.root / "samples" / sample.name, to_frames(context)
    # Reviewers who get the same stretch of a piece get copies of one file.
    paths: dict[str, dict[Span, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for reviewer, share in sample.shares().items():
        views = [_view(pair, transcripts[pair.video], margin, excluded) for pair in share]
        footage: dict[str, tuple[str, int]] = {}
        for number, (name, stretch, inside) in enumerate(_stretches(views), 1):
            paths[name][stretch].append(path := root / reviewer / "footage" / f"{number:04d}.mp4")
            footage |= {view.pair.id: (path.name, view.window.start - stretch.start) for view in inside}
        data = {
            "name": f"sample {sample.name}, {reviewer}",
            "storageKey": key_of("sample", sample.name, reviewer)[:12],
            "sample": {"name": sample.name, "reviewer": reviewer},
            "sourceFolders": ["footage/"],
            "videos": [_video(view, *footage[view.pair.id]) for view in views],
        }
        (root / reviewer / "footage").mkdir(parents=True, exist_ok=True)
        write_text(root / reviewer / PAGE, render_page(data))
    cuts = {name: [(span, each[0]) for span, each in own.items()] for name, own in paths.items()}
    by_id = {piece.piece_id: piece for piece in pieces}
    failures = write_cuts(workspace, by_id, cuts, _cut, workers, "Cutting footage")
    for first, *copies in (each for name, own in paths.items() if name not in failures for each in own.values()):
        for copy in copies:
            shutil.copyfile(first, copy)
    return [root / name for name in sample.shares()], {by_id[name].video: why for name, why in failures.items()}


@dataclass(frozen=True)
class _View:
    """A pair, and the `window` of its piece's clock that a reviewer sees."""

    pair: Drawn
    transcript: Transcript
    piece: Piece
    window: Span


def _view(pair: Drawn, transcript: Transcript, margin: int, excluded: Coverage) -> _View:
    """The window ends early on a side where excluded footage begins."""
    piece, _ = transcript.homes[transcript.places_by_id[pair.id]]
    span, key, frames = pair.span.shifted(-piece.offset), footage_key(piece), range(1, margin + 1)
    before = bisect(frames, 0, key=lambda count: len(excluded.within(key, Span(span.start - count, span.start))))
    after = bisect(frames, 0, key=lambda count: len(excluded.within(key, Span(span.end, span.end + count))))
    return _View(pair, transcript, piece, Span(max(span.start - before, 0), min(span.end + after, piece.frames)))


def _stretches(views: Sequence[_View]) -> list[tuple[str, Span, list[_View]]]:
    """Joins windows that overlap, so that no frame is encoded twice. Each stretch has its `piece_id` and its views."""
    stretches: list[tuple[str, Span, list[_View]]] = []
    for view in sorted(views, key=lambda view: (view.piece.piece_id, view.window)):
        name, span, inside = view.piece.piece_id, view.window, [view]
        if stretches and stretches[-1][0] == name and span.start <= stretches[-1][1].end:
            _, last, earlier = stretches.pop()
            span, inside = Span(last.start, max(last.end, span.end)), [*earlier, view]
        stretches.append((name, span, inside))
    return stretches


def _cut(clips: Sequence[Clip], cuts: Cuts, threads: int) -> None:
    """At the rate of the page's clock, so that no frame is encoded that the page cannot show."""
    side = min(*displayed_size(clips[0]), _LARGEST_SIDE_PIXELS)
    cut_clips(clips, cuts, size=side, fps=FRAMES_PER_SECOND, threads=threads)


def _video(view: _View, file: str, skip: int) -> Mapping[str, Any]:
    """In the form of report.py. Each pair is a video of its own, so that no decision limits another."""
    pair, transcript, window = view.pair, view.transcript, view.window.shifted(view.piece.offset)
    piece = {
        "start": window.start,
        "end": window.end,
        "sources": [[file, skip, window.length, None]],
        "captioned": True,
        "idPrefix": "",
        "sentences": [[pair.text, None, (pair.span.start, pair.span.end), None, pair.alias]],
    }
    return {
        "name": "",
        "recording": transcript.recording,
        "frames": transcript.frames,
        "context": transcript.sentences.context(transcript.places_by_id[pair.id]),
        "pieces": [piece],
    }
