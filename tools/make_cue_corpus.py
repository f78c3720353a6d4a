"""Real caption times against real signing times, without pictures.

How2Sign's val split lists each sentence at the time of the speech and at the time of its signing. This writes the first
as OUT/captions.tsv and the second as OUT.truth.tsv: 1,647 sentences in about 130 videos. In over half of them the
signing runs slower than the speech times, mostly by 4/3. Use it as

    python tools/make_cue_corpus.py DATA OUT
    sslsdata build-benchmark folder OUT --captions OUT/captions.tsv --features OUT --feature-stride 4
    sslsdata segment-corpus --no-clips

The times are real. The features are noise that only says where signing goes on, and each video's length is made up: it
ends 0.5 to 5 s after its last sentence. The other kinds guard against stretching cues that were right, and first undo
the drift.

    outro   a still picture follows the signing, for 20 to 50% of its length
    part    the captions stop after 50 to 80% of the sentences, and the signing goes on
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

ROWS_PER_SECOND = 25 / 4
Video = tuple[np.ndarray, np.ndarray, list[str]]


def read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def videos(tables: Path) -> dict[str, Video]:
    """Speech spans, signing spans and texts. Rows that were never realigned are no truth, and are left out."""
    speech = {
        row["SENTENCE_NAME"]: (float(row["START"]), float(row["END"])) for row in read(tables / "how2sign_val.csv")
    }
    found = defaultdict(list)
    for row in read(tables / "how2sign_realigned_val.csv"):
        cue, signed = speech.get(row["SENTENCE_NAME"]), (float(row["START_REALIGNED"]), float(row["END_REALIGNED"]))
        if cue and cue != signed:
            found[row["VIDEO_NAME"]].append((cue, signed, row["SENTENCE"]))
    columns = {name: list(zip(*sorted(rows), strict=True)) for name, rows in found.items() if len(rows) >= 3}
    return {name: (np.array(cues), np.array(spans), list(texts)) for name, (cues, spans, texts) in columns.items()}


def write_table(path: Path, rows: list[tuple]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t").writerows([("video", "start", "end", "text"), *rows])


def main(data: Path, out: Path, kind: str, seed: int) -> None:
    random, captions, truth = np.random.default_rng(seed), [], []
    listed = videos(data / "how2sign")
    out.mkdir(parents=True)
    for name, (cues, spans, texts) in listed.items():
        rate = np.polyfit(cues[:, 0], spans[:, 0], 1)[0]
        if kind != "speech" and rate > 1.15:
            cues = cues * rate
        seconds = max(spans.max(), cues[:, 0].max()) + random.uniform(0.5, 5)
        features = random.normal(size=(int(seconds * ROWS_PER_SECOND), 8)).astype(np.float32)
        if kind == "outro":
            features = np.pad(features, ((0, int(len(features) * random.uniform(0.2, 0.5))), (0, 0)), mode="edge")
        kept = max(2, round(len(texts) * random.uniform(0.5, 0.8))) if kind == "part" else len(texts)
        np.save(out / f"{name}.npy", features)
        captions += [(name, *cue.round(2), text) for cue, text in zip(cues[:kept], texts[:kept], strict=True)]
        truth += [(name, *span, text) for span, text in zip(spans[:kept], texts[:kept], strict=True)]
    write_table(out / "captions.tsv", captions)
    write_table(Path(f"{out}.truth.tsv"), truth)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of public inputs: see docs/data.md")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--kind", choices=["speech", "outro", "part"], default="speech")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
