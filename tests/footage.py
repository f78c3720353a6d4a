"""Made-up videos of one signer in one studio: only the paths of the two hands differ."""

import json
from pathlib import Path

import numpy as np

from sslsdata.video.write import write_video

TEXTS = ["Good morning.", "It will rain today.", "Take care."]


def pictures(seed, frames, size=(64, 48)):
    """Grey, frames by rows by columns."""
    knots = np.random.default_rng(seed).uniform(0.2, 0.8, (frames // 6 + 2, 4))
    paths = [np.interp(np.arange(frames) / 6, np.arange(len(knots)), column)[:, None, None] for column in knots.T]
    y, x = np.meshgrid(*((np.arange(length) + 0.5) / length for length in size[::-1]), indexing="ij")
    hands = sum(np.exp(-((x - paths[at]) ** 2 + (y - paths[at + 1]) ** 2) / 0.006) for at in (0, 2))
    return (90 - 50 * (abs(x - 0.5) < 0.2) + 140 * hands.clip(0, 1)).astype(np.uint8)


def add_signer(folder, name, seed, *, frames=100, skip=0, size=(64, 48), texts=TEXTS, **info):
    """A video with timed captions, and an info.json of the other keywords. It lacks its first `skip` frames."""
    path = Path(folder) / f"{name}.mp4"
    write_video(path, pictures(seed, frames, size)[skip:])
    step = (frames - skip) / 25 / len(texts)
    lines = (f"{at * step + 0.1:.2f}\t{(at + 1) * step - 0.1:.2f}\t{text}\n" for at, text in enumerate(texts))
    (Path(folder) / f"{name}.tsv").write_text("start\tend\ttext\n" + "".join(lines), encoding="utf-8")
    if info:
        (Path(folder) / f"{name}.info.json").write_text(json.dumps(info))
    return path


def rename(folder, old, new):
    for path in [path for path in Path(folder).iterdir() if path.name.startswith(f"{old}.")]:
        target = Path(folder) / (new + path.name.removeprefix(old))
        target.parent.mkdir(exist_ok=True)
        path.rename(target)
