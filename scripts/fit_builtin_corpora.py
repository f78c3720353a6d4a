"""The real videos and tables that the built-in scorer is fitted and measured on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from fit_builtin_tables import CLOCK_RATIOS, consecutive, read_how2sign

from sslsdata.alignment.prior import TimedText
from sslsdata.corpus.captions.read import read_captions
from sslsdata.corpus.captions.tables import read_table
from sslsdata.corpus.footage.fingerprints import PIXEL_FORMAT, small_size
from sslsdata.records import Clip, File, Span, to_frames
from sslsdata.scorers.motion import FRAME_STEP, measure_motion
from sslsdata.video.read import read_frames
from sslsdata.video.timeline import probe

RECORDING_CHARACTERS = 11
FEWEST_SENTENCES = 3
# The tables do not say when a video ends.
TAIL_SECONDS = (0.5, 5)


@dataclass(frozen=True)
class Video:
    """`spans` are the true times. `join_frames` are where footage is missing."""

    recording: str
    texts: Sequence[str]
    spans: Sequence[Span]
    frames: int
    cues: Sequence[Span] = ()
    measures: np.ndarray = field(default_factory=lambda: np.zeros(0))
    join_frames: Sequence[int] = ()
    clips: Sequence[Clip] = ()

    def at_its_rate(self) -> "Video":
        rate = min(CLOCK_RATIOS, key=lambda rate: abs(rate * self.cues[-1].end - self.spans[-1].end))
        return replace(self, cues=[Span(round(rate * cue.start), round(rate * cue.end)) for cue in self.cues])


def without_pictures(run: TimedText) -> Video:
    return Video("", run.texts, run.spans, run.frames)


def read_excerpts(folder: Path) -> list[Video]:
    truths, joins = defaultdict(list), defaultdict(list)
    for row in read_table(folder / "truth.tsv", required={"video": [], "start": [], "end": [], "text": []}):
        truths[row["video"]].append((row["text"], Span.from_seconds(row.seconds("start"), row.seconds("end"))))
    for row in read_table(folder / "joins.tsv", required={"video": [], "time": []}):
        joins[row["video"]].append(to_frames(row.seconds("time")))
    excerpts = []
    for name, truth in truths.items():
        captions, (clips, measures) = folder / f"speech-timed/{name}.vtt", _measure([folder / f"videos/{name}.mp4"])
        cues = (
            [Span.from_seconds(*cue.seconds) for cue in read_captions(captions, keep_cues=True)]
            if captions.exists()
            else []
        )
        texts, spans = zip(*truth, strict=True)
        frames = clips[0].span.length
        excerpts.append(Video(name[:RECORDING_CHARACTERS], texts, spans, frames, cues, measures, joins[name], clips))
    return excerpts


def read_phoenix_clips(data: Path) -> list[Video]:
    """Each run of consecutive clips, played as one video."""
    folder, runs = data / "phoenix2014t", []
    tables = (read_table(path, required={"name": [], "translation": []}) for path in folder.glob("*.corpus.csv"))
    texts = {row["name"]: row["translation"] for table in tables for row in table}
    for names in consecutive(path.stem for path in (folder / "videos").glob("*.mp4")):
        clips, measures = _measure([folder / f"videos/{name}.mp4" for name in names])
        edges = np.cumsum([0, *(clip.span.length for clip in clips)]).tolist()
        spans = list(map(Span, edges, edges[1:]))
        runs.append(Video(names[0], [texts[name] for name in names], spans, edges[-1], measures=measures, clips=clips))
    return runs


def read_speech_times(data: Path) -> list[Video]:
    """How2Sign val, with the times of the speech as cues. Rows that were never realigned are no truth."""
    speech = {line.name: line.span for line in read_how2sign(data / "how2sign/how2sign_val.csv", ())}
    lines = read_how2sign(data / "how2sign/how2sign_realigned_val.csv", ())
    random, videos = np.random.default_rng(0), []
    for name, group in groupby(
        (line for line in lines if speech.get(line.name, line.span) != line.span), lambda line: line.video
    ):
        if len(found := sorted(group, key=lambda line: speech[line.name])) >= FEWEST_SENTENCES:
            cues, spans = [speech[line.name] for line in found], [line.span for line in found]
            frames = max(cues[-1].start, *(span.end for span in spans)) + to_frames(random.uniform(*TAIL_SECONDS))
            videos.append(Video(name[:RECORDING_CHARACTERS], [line.text for line in found], spans, frames, cues))
    return videos


def _measure(paths: Sequence[Path]) -> tuple[list[Clip], np.ndarray]:
    clips = [Clip(path.stem, Span(0, probe(path).frames), File(path, digest="")) for path in paths]
    pictures = read_frames(clips, size=small_size, pixel_format=PIXEL_FORMAT, every=FRAME_STEP)
    return clips, measure_motion(pictures)
