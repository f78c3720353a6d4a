"""How many copies of real videos are found, how many different videos are joined, and how the time grows.

    python benchmarks/duplicates.py DATA SCRATCH [--tuning]

It needs `ffmpeg`. The settings in corpus/footage were chosen with --tuning, which makes other copies, of every third
video. The report leaves those videos out. SCRATCH keeps the copies' small frames for the next run.
"""

import argparse
import subprocess
import time
from collections import deque
from itertools import combinations
from pathlib import Path

import numpy as np

from sslsdata.corpus.footage.fingerprints import Fingerprinter, small_frames
from sslsdata.corpus.footage.overlaps import find_overlaps
from sslsdata.records import Clip, File, Span, to_seconds
from sslsdata.video.timeline import load_timeline

CAPTION_BAR = "drawbox=x=iw/6:y=ih*0.82:w=iw*2/3:h=ih/9:color=black:t=fill:enable='lt(mod(t,3),2)'"
# The scale, x264's CRF, the seconds lost at the start and at the end, and other filters.
REPORTED = {
    "half size, CRF 38, less 3 s": (1 / 2, 38, 2.04, 1, "null"),
    "a third, CRF 35, 30 fps, less 4 s": (1 / 3, 35, 1.3, 2.7, "fps=30"),
    "caption bar, brighter": (1 / 3, 32, 3, 0, f"eq=brightness=0.06,{CAPTION_BAR}"),
    "bars at the sides": (1 / 3, 30, 1, 0, "pad=iw*4/3:ih:iw/6:0"),
    "letterboxed": (1 / 3, 30, 0, 1, "pad=iw:ih*4/3:0:ih/6"),
    "mirrored, with bars": (1 / 3, 30, 0.6, 0, "hflip,pad=iw*1.2:ih*1.1:iw/10:ih/20:gray"),
    "cropped to 70% by 90%": (1 / 3, 30, 0, 0.5, "crop=iw*0.7:ih*0.9"),
    "4% faster": (1 / 3, 30, 0.4, 0, "setpts=PTS*24/25,fps=25"),
}
TUNING = {
    "CRF 40, less 3 s": (0.4, 40, 1.16, 1.9, "null"),
    "15 fps, captions": (0.3, 36, 1.72, 0.3, f"fps=15,eq=contrast=1.1,{CAPTION_BAR}"),
    "mirrored, wide bars": (0.3, 32, 0.2, 0, "hflip,pad=iw*1.5:ih*1.3:iw/4:ih/8:white"),
    "cropped to 60% by 85%": (0.3, 32, 0.12, 0, "crop=iw*0.6:ih*0.85"),
    "5% slower": (0.3, 32, 0, 0, "setpts=PTS*1.05,fps=25"),
}
# Some PHOENIX clips last under two seconds.
MOST_TRIMMED = 0.4
OVERLAP_STEPS = 63


def stored_frames(path, scratch):
    if not (stored := scratch / f"{path.stem}.npy").exists():
        np.save(stored, list(small_frames([Clip("", Span(0, load_timeline(path).frames), File(path, ""))], 1)))
    return np.load(stored)


def fingerprint(frames):
    taker = Fingerprinter()
    deque(taker.watch(frames), 0)
    return taker.result()


def make_copies(video, recipes, scratch):
    seconds, outputs, paths = to_seconds(load_timeline(video).frames), [], {}
    for number, (name, (scale, crf, head, tail, filters)) in enumerate(recipes.items()):
        paths[name] = scratch / f"{video.stem}.copy{number}.mp4"
        share = min(1, MOST_TRIMMED * seconds / (head + tail or 1))
        trim = f"trim={head * share}:{seconds - tail * share},setpts=PTS-STARTPTS"
        size, even = f"scale=trunc(iw*{scale}/2)*2:-2", "scale=trunc(iw/2)*2:trunc(ih/2)*2"
        encoder = ["-an", "-preset", "superfast", "-crf", str(crf), "-threads", "1"]
        # After the trim, a change of rate would fill the lost end with the last frame.
        outputs += ["-vf", f"{size},{filters},{trim},{even}", *encoder, paths[name]]
    if not all(path.exists() for path in paths.values()):
        subprocess.run(["ffmpeg", "-v", "error", "-y", "-threads", "1", "-i", video, *outputs], check=True)
    return paths


def overlapping(prints):
    return {frozenset((each.first, each.second)): each for each in find_overlaps(prints, prints.get)}


def whole_copies(frames, recipes):
    """Each kind of copy is sought alone among the originals, so that no other copy helps to find it."""
    prints, joined, others = {name: fingerprint(each) for name, each in frames.items()}, 0, 0
    for recipe in recipes:
        found = overlapping(own := {name: each for name, each in prints.items() if name[2] in ("", recipe)})
        for corpus in ("excerpts", "phoenix2014t"):
            pairs = [frozenset((name, (*name[:2], recipe))) for name in own if name[0] == corpus and not name[2]]
            print(f"{corpus}, {recipe}: {sum(pair in found for pair in pairs)} of {len(pairs)} found")
        unrelated = [frozenset(pair) for pair in combinations(own, 2) if pair[0][1] != pair[1][1]]
        joined, others = joined + sum(pair in found for pair in unrelated), others + len(unrelated)
    print(f"Different videos with an overlap: {joined} of {others:,} pairs")


def short_overlaps(frames, recipes):
    """Five seconds of a copy, from a random place, between parts of the same kind of copy of another excerpt."""
    random, names = np.random.default_rng(0), [name[:2] for name in frames if name[0] == "excerpts" and not name[2]]
    prints = {name: fingerprint(frames[*name, ""]) for name in names}
    for recipe in recipes:
        hits = []
        for name, host in zip(names * 3, np.roll(range(len(names)), 1).tolist() * 3, strict=True):
            copy, around = frames[*name, recipe], frames[*names[host], recipe]
            start = random.integers(len(copy) - OVERLAP_STEPS)
            spliced = np.concatenate([around[:100], copy[start : start + OVERLAP_STEPS], around[100:200]])
            hits.append(bool(overlapping({"source": prints[name], "spliced": fingerprint(spliced)})))
        print(f"5 s of a copy, {recipe}: {sum(hits)} of {len(hits)} found")


def scaling(sources):
    """Videos of a minute from one studio: each mixes three real ones, from random places, forwards or backwards.

    Their speeds change often, so that few share a stretch by chance. Every tenth ends with five seconds of the one
    before.
    """
    footage = np.concatenate(sources)
    for count in (200, 2000):
        random, prints, before = np.random.default_rng(0), {}, None
        for number in range(count):
            speeds = random.uniform(0.5, 1.5, (3, 75)).repeat(10, axis=1) * random.choice([-1, 1], (3, 1))
            steps = random.integers(len(footage), size=(3, 1)) + np.cumsum(speeds, axis=1)
            mixed = footage[steps.astype(int) % len(footage)].mean(axis=0, dtype=np.float32)
            if number % 10 == 9:
                mixed[-OVERLAP_STEPS:] = before[301 : 301 + OVERLAP_STEPS]
            prints[number], before = fingerprint(mixed), mixed
        start = time.process_time()
        found = overlapping(prints)
        right = sum(frozenset((number - 1, number)) in found for number in range(9, count, 10))
        seconds = time.process_time() - start
        print(f"{count:,} simulated videos: {seconds:.2f} CPU s, {right} overlaps found, {len(found) - right} others")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    folder = arguments.scratch.resolve() / ("tuning" if arguments.tuning else "reported")
    folder.mkdir(parents=True, exist_ok=True)
    kinds, all_frames = TUNING if arguments.tuning else REPORTED, {}
    for corpus in ("excerpts", "phoenix2014t"):
        for at, video in enumerate(sorted((arguments.data.resolve() / corpus / "videos").glob("*.mp4"))):
            if (at % 3 == 0) == arguments.tuning:
                for kind, path in {"": video, **make_copies(video, kinds, folder)}.items():
                    all_frames[corpus, video.stem, kind] = stored_frames(path, folder)
    whole_copies(all_frames, kinds)
    short_overlaps(all_frames, kinds)
    if not arguments.tuning:
        scaling([each[:, ::2, ::2] for name, each in all_frames.items() if name[0] == "excerpts" and not name[2]])
