"""Score pairs.parquet against a truth table: `score_pairs.py PAIRS TRUTH`. Prints JSON.

This shares no code with sslsdata, so it is a second opinion on `sslsdata evaluate`.
TRUTH is a TSV of video, start, end (seconds) and text; a caption that is never signed has no times.
A pair is compared with the true span of its own sentence. A sentence without a pair scores zero.
"""

import argparse
import csv
import json
import unicodedata
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

import pyarrow.parquet as pq


def iou(pair: dict, start: float, end: float) -> float:
    shared = min(pair["end"], end) - max(pair["start"], start)
    return max(shared, 0) / (max(pair["end"], end) - min(pair["start"], start))


def score(pairs: list[dict], truth: list[dict]) -> dict[str, float]:
    def sentence(row: dict) -> tuple[str, str]:
        return row["video"], " ".join(unicodedata.normalize("NFC", row["text"]).split())

    videos = {row["video"] for row in truth}
    pairs = [pair for pair in pairs if pair["video"] in videos]
    signed = [row for row in truth if row["start"]]
    spans = [(float(row["start"]), float(row["end"])) for row in signed]
    rows_of = defaultdict(list)
    for r, row in enumerate(signed):
        rows_of[sentence(row)].append(r)
    # A text may occur twice in a video, so match one to one, the best overlaps first.
    candidates = [(iou(pair, *spans[r]), p, r) for p, pair in enumerate(pairs) for r in rows_of[sentence(pair)]]
    of_row, of_pair, errors = {}, {}, []
    for overlap, p, r in sorted(candidates, reverse=True):
        if p not in of_pair and r not in of_row:
            of_pair[p] = of_row[r] = overlap
            errors += [abs(pairs[p]["start"] - spans[r][0]), abs(pairs[p]["end"] - spans[r][1])]
    ious = [of_row.get(r, 0.0) for r in range(len(signed))]
    ranked = [(pair["confidence"] or 0.0, of_pair.get(p, 0.0) >= 0.5) for p, pair in enumerate(pairs)]
    ranked.sort(key=lambda item: -item[0])
    right = [is_right for _, is_right in ranked] or [False]
    return {
        "sentences": len(ious),
        "pair_accuracy_50": round(100 * mean(x >= 0.5 for x in ious), 1),
        "pair_accuracy_75": round(100 * mean(x >= 0.75 for x in ious), 1),
        "mean_iou": round(mean(ious), 3),
        "median_edge_error_s": round(median(errors or [float("inf")]), 2),
        "precision": round(100 * mean(right), 1),
        "precision_of_surer_half": round(100 * mean(right[: (len(right) + 1) // 2]), 1),
        "mean_confidence": round(100 * mean([c for c, _ in ranked] or [0]), 1),
    }


def score_files(pairs_path: Path, truth_path: Path) -> dict[str, float]:
    with Path(truth_path).open(newline="", encoding="utf-8-sig") as file:
        truth = list(csv.DictReader(file, delimiter="\t"))
    if not truth or not {"video", "start", "end", "text"} <= truth[0].keys():
        raise ValueError(f"{truth_path} needs the header video, start, end, text, with tabs between, and rows below")
    return score(pq.read_table(pairs_path).to_pylist(), truth)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs_path", metavar="PAIRS", type=Path)
    parser.add_argument("truth_path", metavar="TRUTH", type=Path)
    try:
        print(json.dumps(score_files(**vars(parser.parse_args())), indent=2))
    except (OSError, ValueError) as error:
        parser.error(str(error))
