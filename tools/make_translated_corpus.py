"""A real translator's words against real signing times, without video.

    python tools/make_translated_corpus.py DATA OUT [--minutes M]

Uni-Sign (Li et al., ICLR 2025) translated each sentence of How2Sign's test split from its poses. This spreads each
translation evenly over the true span of its sentence, and writes

    OUT/NAME.npy            noise at a stride of 4, which only gives each video a length
    OUT/captions.tsv        the true sentences, in order and without times
    OUT.translations.tsv    video, start, end, text: the words of each window of 4 s, every 2 s
    OUT.spottings.tsv       video, time, word: the same words one by one
    OUT.truth.tsv

With --minutes, videos are laid end to end to at least that length. The translator saw whole sentences, so a real run
over windows would be worse. The mistakes are real, though, and so are the times.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

ROWS_PER_SECOND, WINDOW_SECONDS = 25 / 4, 4
Sentence = tuple[float, float, str, str]


def read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def write(path: str, heading: str, rows: list[tuple]) -> None:
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t").writerows([heading.split(), *rows])


def videos(tables: Path, minutes: float) -> dict[str, list[Sentence]]:
    said = {row["SENTENCE_NAME"]: row["TRANSLATION"] for row in read(tables / "uni_sign_test.tsv")}
    found = defaultdict(list)
    for row in read(tables / "how2sign_realigned_test.csv"):
        if row["SENTENCE_NAME"] in said:
            times = float(row["START_REALIGNED"]), float(row["END_REALIGNED"])
            found[row["VIDEO_NAME"]].append((*times, row["SENTENCE"], said[row["SENTENCE_NAME"]]))
    joined, recordings, name, offset = defaultdict(list), set(), "", float("inf")
    for each, sentences in found.items():
        if len(sentences) < 3 or each[:11] in recordings:
            continue
        recordings.add(each[:11])
        if offset >= 60 * minutes:
            name, offset = each, 0.0
        joined[name] += [(start + offset, end + offset, *texts) for start, end, *texts in sorted(sentences)]
        offset = max(end for _, end, *_ in joined[name])
    return joined


def main(data: Path, out: Path, minutes: float) -> None:
    random, truth, spottings, windows = np.random.default_rng(0), [], [], []
    out.mkdir(parents=True)
    for name, sentences in videos(data / "how2sign", minutes).items():
        seconds = max(end for _, end, *_ in sentences) + random.uniform(0.5, 5)
        np.save(out / f"{name}.npy", random.normal(size=(int(seconds * ROWS_PER_SECOND), 8)).astype(np.float32))
        truth += [(name, round(start, 2), round(end, 2), text) for start, end, text, _ in sentences]
        words = [
            (round(start + (end - start) * (place + 0.5) / len(said.split()), 2), word.strip(".,!?").lower())
            for start, end, _, said in sentences
            for place, word in enumerate(said.split())
        ]
        spottings += [(name, *each) for each in words if each[1]]
        for start in range(0, int(seconds), WINDOW_SECONDS // 2):
            if text := " ".join(word for time, word in words if start <= time < start + WINDOW_SECONDS):
                windows.append((name, start, min(start + WINDOW_SECONDS, int(seconds)), text))
    write(f"{out}/captions.tsv", "video text", [(name, text) for name, _, _, text in truth])
    write(f"{out}.translations.tsv", "video start end text", windows)
    write(f"{out}.spottings.tsv", "video time word", spottings)
    write(f"{out}.truth.tsv", "video start end text", truth)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=float, default=0)
    main(**vars(parser.parse_args()))
