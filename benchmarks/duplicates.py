"""How many copies of real videos are found, how many different videos are joined, and how the time grows.

    python benchmarks/duplicates.py DATA SCRATCH [--tuning]

It needs `ffmpeg`. The settings in sslsdata/duplicates were chosen with --tuning, which makes other copies, of every
third video. SCRATCH keeps the copies and their fingerprints for the next run.
"""

import argparse
import subprocess
import time
from itertools import combinations
from pathlib import Path

import numpy as np

from sslsdata.corpus.footage.fingerprints import small_pictures
from sslsdata.corpus.footage.overlaps import Fingerprinter, find_overlaps
from sslsdata.records import Clip, File, Span, to_seconds
from sslsdata.video.timeline import load_timeline

CAPTION_BAR = "drawbox=x=iw/6:y=ih*0.82:w=iw*2/3:h=ih/9:color=black:t=fill:enable='lt(mod(t,3),2)'"
# The scale, x264's CRF, the seconds lost at the start and at the end, and other filters.
REPORTED = {
    "half size, CRF 38, less 3 s": (1 / 2, 38, 2.04, 1, "null"),
    "a third, CRF 35, 30 fps, less 4 s": (1 / 3, 35, 1.3, 2.7, "fps=30"),
    "half size, CRF 32, caption bar, brighter, less 3 s": (1 / 2, 32, 3, 0, f"eq=brightness=0.06,{CAPTION_BAR}"),
}
TUNING = {
    "0.4, CRF 40, less 3 s": (0.4, 40, 1.16, 1.9, "null"),
    "0.3, CRF 36, 15 fps, less 2 s": (0.3, 36, 1.72, 0.3, "fps=15,eq=contrast=1.1"),
}
# Some PHOENIX clips last under two seconds.
MOST_TRIMMED = 0.4


def fingerprint(path, scratch):
    stored = scratch / f"{path.stem}.npy"
    if not stored.exists():
        taker = Fingerprinter()
        for _ in taker.watch(small_pictures([Clip("", Span(0, load_timeline(path).frames), File(path, ""))], 1)):
            pass
        np.save(stored, taker.result())
    return np.load(stored)


def make_copies(video, recipes, scratch):
    seconds, outputs, paths = to_seconds(load_timeline(video).frames), [], {}
    for number, (name, (scale, crf, head, tail, filters)) in enumerate(recipes.items()):
        paths[name] = scratch / f"{video.stem}.copy{number}.mp4"
        share = min(1, MOST_TRIMMED * seconds / (head + tail))
        trim = f"trim={head * share}:{seconds - tail * share},setpts=PTS-STARTPTS"
        size = f"scale=trunc(iw*{scale}/2)*2:trunc(ih*{scale}/2)*2"
        encoder = ["-an", "-preset", "superfast", "-crf", str(crf), "-threads", "1"]
        # After the trim, a change of rate would fill the lost end with the last picture.
        outputs += ["-vf", f"{filters},{trim},{size}", *encoder, paths[name]]
    if not all(path.exists() for path in paths.values()):
        subprocess.run(["ffmpeg", "-v", "error", "-y", "-threads", "1", "-i", video, *outputs], check=True)
    return paths


def joined(prints):
    return {frozenset((each.first, each.second)) for each in find_overlaps(prints, prints.get) if each.is_copy}


def accuracy(data, scratch, recipes, every):
    prints = {}
    for corpus in ("excerpts", "phoenix2014t"):
        for video in sorted((data / corpus / "videos").glob("*.mp4"))[::every]:
            for recipe, path in {"": video, **make_copies(video, recipes, scratch)}.items():
                prints[corpus, video.stem, recipe] = fingerprint(path, scratch)
    found = joined(prints)
    for corpus in ("excerpts", "phoenix2014t"):
        originals = [name for name in prints if name[0] == corpus and not name[2]]
        for recipe in recipes:
            hits = sum({name, (*name[:2], recipe)} in found for name in originals)
            print(f"{corpus}, {recipe}: {hits} of {len(originals)} found")
    others = [{one, other} for one, other in combinations(prints, 2) if one[1] != other[1]]
    print(f"Different videos joined: {sum(pair in found for pair in others)} of {len(others):,} pairs")
    return [each for name, each in prints.items() if name[0] == "excerpts" and not name[2]]


def simulated(sources, count):
    """Videos of a minute from one studio: each is a mean of three real ones, from random places and at random speeds.

    Every tenth is a trimmed copy of the one before.
    """
    random, footage, prints = np.random.default_rng(0), np.concatenate(sources), {}
    for number in range(count):
        steps = random.integers(len(footage), size=(3, 1)) + np.cumsum(random.uniform(0.5, 1.5, (3, 750)), axis=1)
        mixed = footage[steps.astype(int) % len(footage)].mean(axis=0).astype(np.uint8)
        prints[number] = prints[number - 1][40:] if number % 10 == 9 else mixed
    return prints


def scaling(sources):
    for count in (300, 3000):
        prints, start = simulated(sources, count), time.process_time()
        found = joined(prints)
        print(f"{count:,} simulated videos: {time.process_time() - start:.2f} CPU s, {len(found)} copies")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    folder = arguments.scratch.resolve() / ("tuning" if arguments.tuning else "reported")
    folder.mkdir(parents=True, exist_ok=True)
    sources = accuracy(arguments.data.resolve(), folder, *((TUNING, 3) if arguments.tuning else (REPORTED, 1)))
    if not arguments.tuning:
        scaling(sources)
