"""`demo`: the main job on a small synthetic corpus, which is made inside a workspace of its own."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pysubs2
from scipy.interpolate import PchipInterpolator

from sslsdata.commands import Step
from sslsdata.commands.segment_corpus import segment_corpus
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import UsageError
from sslsdata.messages import Outcome
from sslsdata.records import FRAMES_PER_SECOND, Span, to_frames, to_seconds
from sslsdata.review.evaluation import EvaluateOptions, evaluate_pairs
from sslsdata.review.report import write_report
from sslsdata.runner.workers import Workers
from sslsdata.scorers.cuts import SegmentOptions
from sslsdata.scorers.scorer import NO_CHECKPOINT
from sslsdata.store.workspace import DEMO_FOLDER, Workspace
from sslsdata.video.write import write_video

OPTIONS = ()
HELP = ""
Colour = tuple[int, int, int]

_TEXTS = {
    "weather": (
        "Good evening, here is the weather.",
        "Tonight a band of rain moves in from the west and reaches the hills by midnight.",
        "Tomorrow starts grey.",
        "In the afternoon the sun comes out almost everywhere.",
        "It will be windy on the coast, so take care on the bridges.",
        "The weekend looks dry and warm.",
        "That is all for today.",
    ),
    "baking": (
        "Today we bake a simple loaf.",
        "You need flour, water, salt and a little yeast.",
        "Mix them well.",
        "Knead the dough for ten minutes, until it is smooth and no longer sticks.",
        "Cover the bowl and leave it in a warm place.",
        "Bake it for half an hour in a hot oven.",
        "Let it cool before you cut it.",
    ),
    "travel/trains": (
        "Welcome to the station.",
        "Tickets are sold at the machines next to the main door.",
        "The train to the airport leaves from platform two every twenty minutes.",
        "Bicycles travel for free.",
        "If your train is late, the screens show the new time.",
        "There is a lift at the end of each platform.",
        "We wish you a good journey.",
    ),
}
_WALLS_AND_SHIRTS = [
    ((196, 214, 228), (40, 52, 96)),
    ((150, 184, 160), (96, 36, 48)),
    ((120, 140, 184), (44, 44, 48)),
]
_SKIN, _DARK = (226, 176, 140), (50, 36, 30)
_WIDTH, _HEIGHT = 320, 240
_SHOULDERS = np.array([(124, 112), (196, 112)])
_HANDS_AT_REST = np.array([(142, 222), (178, 222)])
_SIGNING_SPACE = np.array([[(92, 78), (150, 78)], [(170, 165), (228, 165)]])  # each hand's lowest and highest x, y
_FRAMES_TO_RAISE_HANDS = 6
_SHARE_OF_PAUSES_AT_REST = 0.75
_CAPTION_LEAD_SECONDS = 1.8
_WORDS_PER_CUE = 6


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(run_demo, creates=True)


def run_demo(workspace: Workspace) -> Outcome:
    corpus = workspace.root / DEMO_FOLDER
    if not corpus.exists():
        if workspace.record.corpus:
            raise UsageError(f"The workspace {workspace.shown()} holds another corpus. Name a new one with -w.")
        with TemporaryDirectory(dir=workspace.root, prefix=".demo-") as scratch:
            write_demo_corpus(Path(scratch) / DEMO_FOLDER)
            (Path(scratch) / DEMO_FOLDER).rename(corpus)
    options = SegmentOptions(checkpoint=NO_CHECKPOINT)
    outcome = segment_corpus(workspace, BuildOptions(corpus="folder", root=corpus / "videos"), options, Workers())
    evaluation = evaluate_pairs(workspace, EvaluateOptions(truth=corpus / "truth.tsv"))
    write_report(workspace)
    result = (
        f"The videos in {workspace.shown(corpus / 'videos')} are synthetic, and far easier than real signing. "
        f"Mean IoU on them is {evaluation.pairs.mean_iou:.2f} (blind: {evaluation.blind.mean_iou:.2f})."
    )
    return outcome + Outcome((result,), next_step=f"Open {workspace.shown('report.html')} in a browser.")


def write_demo_corpus(folder: Path) -> None:
    """Write `folder/videos`, with captions of three kinds, and the true times in `folder/truth.tsv`."""
    random = np.random.default_rng(0)
    videos, truth = folder / "videos", {}
    for (name, texts), (wall, shirt) in zip(_TEXTS.items(), _WALLS_AND_SHIRTS, strict=True):
        spans = truth[name] = _choose_spans(texts, random)
        write_video(videos / f"{name}.mp4", _draw(_move_hands(spans, random), wall, shirt))
    (videos / "weather.txt").write_text("\n".join(_TEXTS["weather"]) + "\n", encoding="utf-8")
    _save_cues(videos / "baking.srt", _cues_across_sentences(_TEXTS["baking"], truth["baking"]))
    _save_cues(videos / "travel/trains.en.vtt", _rough_cues(_TEXTS["travel/trains"], truth["travel/trains"], random))
    with (folder / "truth.tsv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(["video", "start", "end", "text"])
        for name, spans in truth.items():
            for span, text in zip(spans, _TEXTS[name], strict=True):
                table.writerow([name, to_seconds(span.start), to_seconds(span.end), text])


def _choose_spans(texts: Sequence[str], random: np.random.Generator) -> list[Span]:
    spans, start = [], to_frames(random.uniform(2.0, 3.0))
    for text in texts:
        end = start + to_frames((0.9 + 0.06 * len(text)) * random.lognormal(sigma=0.22))
        spans.append(Span(start, end))
        start = end + to_frames(random.uniform(0.6, 1.4))
    return spans


def _move_hands(spans: Sequence[Span], random: np.random.Generator) -> np.ndarray:
    """Both hands' x and y in every frame."""
    poses = {0: _HANDS_AT_REST}
    rests_before = True
    for span in spans:
        if rests_before:
            poses[span.start - 1] = _HANDS_AT_REST
        rests_after = span == spans[-1] or random.random() < _SHARE_OF_PAUSES_AT_REST
        frame = span.start + _FRAMES_TO_RAISE_HANDS
        while frame < span.end - 2 * _FRAMES_TO_RAISE_HANDS:
            poses[frame] = random.uniform(*_SIGNING_SPACE)
            frame += int(random.integers(6, 12))
        last = poses[span.end - _FRAMES_TO_RAISE_HANDS] = random.uniform(*_SIGNING_SPACE)
        poses[span.end] = _HANDS_AT_REST if rests_after else last
        if not rests_after:
            poses[spans[spans.index(span) + 1].start] = last
        rests_before = rests_after
    frames = spans[-1].end + int(1.5 * FRAMES_PER_SECOND)
    poses[frames] = _HANDS_AT_REST
    times = sorted(poses)
    return PchipInterpolator(times, [poses[time] for time in times])(np.arange(frames))


def _draw(hands: np.ndarray, wall: Colour, shirt: Colour) -> Iterator[np.ndarray]:
    still = np.full((_HEIGHT, _WIDTH, 3), wall, np.uint8)
    _stroke(still, (160, 138), (160, 240), 42, shirt)
    _stroke(still, (160, 80), (160, 96), 9, _SKIN)
    _stroke(still, (160, 50), (160, 52), 25, _DARK)
    _stroke(still, (160, 58), (160, 66), 22, _SKIN)
    for start, end in [((151, 58), (151, 59)), ((169, 58), (169, 59)), ((154, 75), (166, 75))]:
        _stroke(still, start, end, 2, _DARK)
    for both in hands:
        frame = still.copy()
        for shoulder, hand, side in zip(_SHOULDERS, both, (-1, 1), strict=True):
            elbow = (shoulder + hand) / 2 + (side * 22, (_HANDS_AT_REST[0, 1] - hand[1]) / 3)
            _stroke(frame, shoulder, elbow, 10, shirt)
            _stroke(frame, elbow, hand, 8, shirt)
        for hand in both:
            _stroke(frame, hand, hand, 11, _SKIN)
        yield frame


def _stroke(frame: np.ndarray, start: Sequence[float], end: Sequence[float], radius: int, colour: Colour) -> None:
    """Paint a thick line with round ends."""
    (x0, y0), (x1, y1) = start, end
    rows = slice(max(int(min(y0, y1)) - radius, 0), min(int(max(y0, y1)) + radius + 2, _HEIGHT))
    columns = slice(max(int(min(x0, x1)) - radius, 0), min(int(max(x0, x1)) + radius + 2, _WIDTH))
    x, y = np.arange(columns.start, columns.stop) - x0, np.arange(rows.start, rows.stop)[:, None] - y0
    along = ((x * (x1 - x0) + y * (y1 - y0)) / max((x1 - x0) ** 2 + (y1 - y0) ** 2, 1)).clip(0, 1)
    frame[rows, columns][(x - along * (x1 - x0)) ** 2 + (y - along * (y1 - y0)) ** 2 <= radius**2] = colour


def _cues_across_sentences(texts: Sequence[str], spans: Sequence[Span]) -> Iterator[tuple[float, float, str]]:
    """Captions of a broadcast: a few words at a time, wherever sentences end, with the signer lagging behind."""
    words: list[tuple[float, float, str]] = []
    for text, span in zip(texts, spans, strict=True):
        edges = np.linspace(span.start, span.end, len(text.split()) + 1) / FRAMES_PER_SECOND - _CAPTION_LEAD_SECONDS
        words += zip(edges[:-1], edges[1:], text.split(), strict=True)
    for first in range(0, len(words), _WORDS_PER_CUE):
        cue = words[first : first + _WORDS_PER_CUE]
        yield cue[0][0], cue[-1][1], " ".join(word for _, _, word in cue)


def _rough_cues(
    texts: Sequence[str], spans: Sequence[Span], random: np.random.Generator
) -> Iterator[tuple[float, float, str]]:
    """One cue for each sentence, which stays until the next."""
    edges = np.array([*(span.start for span in spans), spans[-1].end]) / FRAMES_PER_SECOND
    edges += random.uniform(-0.7, 0.3, len(edges))
    return zip(edges[:-1], edges[1:], texts, strict=True)


def _save_cues(path: Path, cues: Iterator[tuple[float, float, str]]) -> None:
    captions = pysubs2.SSAFile()
    captions.extend(pysubs2.SSAEvent(round(start * 1000), round(end * 1000), text) for start, end, text in cues)
    captions.save(str(path))
