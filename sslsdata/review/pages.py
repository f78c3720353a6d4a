"""Puts a page together from its template, styles and scripts, and packs one with footage for each reviewer.

A reviewer's page holds no confidence, cue or neighbouring span, so nothing but the signing can sway the reviewer. It
names no video, file or folder.
"""

import base64
import hashlib
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from sslsdata.alignment.metrics import SURE
from sslsdata.messages import track
from sslsdata.records import FRAMES_PER_SECOND, Piece, Span, to_frames
from sslsdata.review.samples import Drawn, Sample
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.store.corrections import Transcript, transcripts_of
from sslsdata.store.files import write_text
from sslsdata.store.keys import key_of
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.texts import NEIGHBOURS
from sslsdata.store.workspace import Workspace
from sslsdata.video.cut import cut_clips
from sslsdata.video.read import clip_timeline

# Browsers load no modules from file://, so these are joined into one script, in this order.
_SCRIPTS = (
    *("dom", "corpus", "spans", "decisions", "list", "timeline", "media", "player", "dragging"),
    *("charts", "overview", "videos", "rejected", "signs", "queue", "captions", "review", "keys", "main"),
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
    # Without "<", no text can end the element that holds it.
    encoded = (
        msgspec.json.encode({**constants, **data}, enc_hook=lambda number: number.item())
        .decode()
        .replace("<", "\\u003c")
    )
    return Template(_read("page.html")).substitute(policy=policy, style=style, script=script, data=encoded)


def _read(name: str) -> str:
    return files("sslsdata.review").joinpath("page", name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@dataclass(frozen=True)
class _Task:
    piece: Piece
    cuts: list[tuple[Span, Path]]


def write_folders(
    workspace: Workspace, sample: Sample, pieces: Sequence[Piece], context: float, workers: Workers
) -> tuple[list[Path], dict[str, str]]:
    """Gives the folders, and by video why its footage could not be cut."""
    transcripts, root = transcripts_of(pieces), workspace.root / "samples" / sample.name
    root.mkdir(parents=True, exist_ok=True)
    homes = {pair.id: _home(pair, transcripts[pair.video]) for pair in sample.pairs}
    windows = {pair.id: _window(pair, homes[pair.id], to_frames(context)) for pair in sample.pairs}
    files = {pair.id: f"{number:04d}.mp4" for number, pair in enumerate(sample.pairs, 1)}
    with TemporaryDirectory(dir=root, prefix=".footage-") as scratch:
        cuts = defaultdict(list)
        for name, piece in homes.items():
            cuts[piece.piece_id].append((windows[name].shifted(-piece.offset), Path(scratch, files[name])))
        tasks = [_Task(piece, cuts[piece.piece_id]) for piece in pieces if piece.piece_id in cuts]
        results = track(run_tasks(partial(_cut, workspace), tasks, workers), "Cutting footage", len(tasks))
        failures = {task.piece.video: result.reason for task, result in results if isinstance(result, Failure)}
        for reviewer, share in sample.shares().items():
            (root / reviewer / "footage").mkdir(parents=True, exist_ok=True)
            for pair in (pair for pair in share if pair.video not in failures):
                shutil.copyfile(Path(scratch, files[pair.id]), root / reviewer / "footage" / files[pair.id])
            data = {
                "name": f"sample {sample.name}, {reviewer}",
                "storageKey": key_of("sample", sample.name, reviewer)[:12],
                "sample": {"name": sample.name, "reviewer": reviewer},
                "sourceFolders": ["footage/"],
                "videos": [_video(pair, transcripts[pair.video], windows[pair.id], files[pair.id]) for pair in share],
            }
            write_text(root / reviewer / PAGE, render_page(data))
    return [root / reviewer for reviewer in sample.shares()], failures


def _home(pair: Drawn, transcript: Transcript) -> Piece:
    return transcript.homes[transcript.places_by_id[pair.id]][0]


def _window(pair: Drawn, piece: Piece, context: int) -> Span:
    return Span(max(pair.span.start - context, piece.offset), min(pair.span.end + context, piece.offset + piece.frames))


def _cut(workspace: Workspace, task: _Task, device: Device) -> None:
    clips = task.piece.clips
    with unchanged_videos(workspace, clips):
        side = min(*clip_timeline(clips[0]).geometry.displayed_size(clips[0].box), _LARGEST_SIDE_PIXELS)
        cut_clips(clips, task.cuts, size=side, threads=device.threads)


def _video(pair: Drawn, transcript: Transcript, window: Span, file: str) -> Mapping[str, Any]:
    """In the form of report.py. Each pair is a video of its own, so that no decision limits another."""
    piece = {
        "start": window.start,
        "end": window.end,
        "sources": [[file, 0, window.length, None]],
        "captioned": True,
        "idPrefix": "",
        "sentences": [[pair.text, None, (pair.span.start, pair.span.end), None, pair.alias]],
    }
    return {
        "name": "",
        "recording": transcript.recording,
        "frames": transcript.frames,
        "context": asdict(transcript.sentences.context(transcript.places_by_id[pair.id])),
        "pieces": [piece],
    }
