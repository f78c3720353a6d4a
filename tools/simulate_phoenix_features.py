"""Write SIMULATED per-frame features (25 a second) for PHOENIX-2014T.

    python tools/simulate_phoenix_features.py DATA OUT [--joined]

The sentences, their lengths and the order and timing of their signs are real: they come from
the per-frame gloss alignment in frames_and_alignments.tsv. The vectors are not: each gloss gets
a random direction, blurred over time and buried in noise. Frames without a gloss take the
nearest gloss of their clip, and blur and noise run across a whole broadcast, so nothing in the
features marks where one clip ends. A model has to find sentences from the signs and the text.

By default OUT gets one <clip name>.npy per sentence, and OUT.signs.tsv, beside it, the span of every sign.
With --joined it gets a corpus without labels: <name>.npy and <name>.txt for every run of
consecutive clips, and OUT.truth.tsv, beside it, to score against.

Results on these features compare methods with each other. They say nothing about real video.
"""

import argparse
import csv
import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

FPS = 25
DIMENSIONS = 64
STATES_PER_GLOSS = 3
BLUR_FRAMES = 2.0
NOISE = 1.0

Clip = tuple[str, np.ndarray, np.ndarray]  # name, gloss per frame (0: none), features


def read_table(path: Path, delimiter: str) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def fill_pauses(glosses: np.ndarray) -> np.ndarray:
    signed = np.flatnonzero(glosses)
    if not len(signed):
        return glosses
    return glosses[signed[np.abs(np.arange(len(glosses))[:, None] - signed).argmin(axis=1)]]


def simulate_runs(tables: Path, rng: np.random.Generator) -> Iterator[list[Clip]]:
    broadcasts: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    for row in read_table(tables / "frames_and_alignments.tsv", "\t"):
        broadcast, number = row["name"].rsplit("-", 1)
        states = np.array(row["pami0"].split(), dtype=int)
        broadcasts[broadcast][int(number)] = (states - 1) // STATES_PER_GLOSS + 1
    vocabulary = 1 + max(clip.max() for clips in broadcasts.values() for clip in clips.values())
    directions = rng.standard_normal((vocabulary, DIMENSIONS))
    for broadcast, clips in sorted(broadcasts.items()):
        numbers = sorted(clips)
        signal = directions[np.concatenate([fill_pauses(clips[n]) for n in numbers])]
        noise = gaussian_filter1d(rng.standard_normal(signal.shape), BLUR_FRAMES, axis=0)
        features = gaussian_filter1d(signal, BLUR_FRAMES, axis=0) + NOISE * noise / noise.std()
        stops = np.cumsum([len(clips[n]) for n in numbers])
        parts = dict(zip(numbers, np.split(features.astype(np.float16), stops[:-1]), strict=True))
        for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
            yield [(f"{broadcast}-{n}", clips[n], parts[n]) for _, n in run]


def write_clips(runs: list[list[Clip]], out: Path) -> list[list[object]]:
    signs: list[list[object]] = []
    for name, glosses, features in itertools.chain(*runs):
        np.save(out / f"{name}.npy", features)
        edges = [0, *(np.flatnonzero(np.diff(glosses)) + 1), len(glosses)]
        signs += [[name, a / FPS, b / FPS, glosses[a]] for a, b in itertools.pairwise(edges) if glosses[a]]
    return signs


def write_joined(
    tables: Path, runs: list[list[Clip]], out: Path, mismatch: float, rng: np.random.Generator
) -> list[list[object]]:
    texts = {
        row["name"]: row["translation"]
        for split in ("train", "dev", "test")
        for row in read_table(tables / f"PHOENIX-2014-T.{split}.corpus.csv", "|")
    }
    pool = list(texts.values())
    truth: list[list[object]] = []
    for run in runs:
        video, start = run[0][0], 0
        rows: list[list[object]] = []
        for name, _, features in run:
            if rng.random() < mismatch:
                rows.append([video, "", "", pool[rng.integers(len(pool))]])
            if rng.random() >= mismatch or len(run) == 1:
                rows.append([video, start / FPS, (start + len(features)) / FPS, texts[name]])
            start += len(features)
        if rows:
            np.save(out / f"{video}.npy", np.concatenate([features for *_, features in run]))
            (out / f"{video}.txt").write_text("".join(f"{r[3]}\n" for r in rows), encoding="utf-8")
            truth += rows
    return truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of public inputs: see docs/data.md")
    parser.add_argument("out", type=Path, help="a new folder (about 130 MB)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--joined", action="store_true")
    parser.add_argument("--runs-per-video", type=int, default=1, help="with --joined; 100 is about an hour")
    parser.add_argument(
        "--mismatch",
        type=float,
        default=0.0,
        help="with --joined: the share of sentences that lose their caption, and of captions never signed",
    )
    args = parser.parse_args()
    if args.out.exists():
        raise SystemExit(f"{args.out} exists. Name a new folder, so that two corpora are not mixed.")
    tables = args.data / "phoenix2014t"
    rng = np.random.default_rng(args.seed)
    runs = list(simulate_runs(tables, rng))
    args.out.mkdir(parents=True)
    if args.joined:
        step = args.runs_per_video
        runs = [list(itertools.chain(*runs[i : i + step])) for i in range(0, len(runs), step)]
        name, rows = "truth.tsv", write_joined(tables, runs, args.out, args.mismatch, rng)
    else:
        name, rows = "signs.tsv", write_clips(runs, args.out)
    with Path(f"{args.out.resolve()}.{name}").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows([["video", "start", "end", "text"], *rows])


if __name__ == "__main__":
    main()
