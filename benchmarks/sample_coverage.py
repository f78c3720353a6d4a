"""How often the interval of `sample` holds the true precision, and what calibration gains.

    python benchmarks/sample_coverage.py DATA SCRATCH

The answers are taken from the truth, so this measures the statistics and says nothing of reviewers' own errors.
"""

import argparse
import csv
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from sslsdata.records import Clip, File, Pair, Piece, Sentence, Span
from sslsdata.review.estimate import FEWEST_ANSWERS, estimate_from, fit_calibration
from sslsdata.review.samples import SampleOptions, answers_to, draw_sample
from sslsdata.store.corrections import Correction
from sslsdata.store.keys import sentence_ids
from sslsdata.store.pairs import Provenance, read_pairs, read_provenance
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace

DRAWS = 500
SIMULATED_PAIRS = 2000
WANTED = 90


def simulated(power):
    """A pair of confidence c is right with the chance c ** power."""
    random = np.random.default_rng(0)
    sentences = tuple(Sentence(f"Sentence {at}.", at) for at in range(SIMULATED_PAIRS))
    piece = Piece("v", "v", "train", (Clip("v", Span(0, 50 * SIMULATED_PAIRS), File(Path(), "digest")),), sentences)
    pairs = [
        Pair(name, "v", at, sentences[at].text, 2 * at, 2 * at + 2, float(random.beta(5, 1)), None, "v", "train")
        for at, name in enumerate(sentence_ids([piece])["v"])
    ]
    shifts = [random.random() > pair.confidence**power for pair in pairs]
    truth = {pair.id: (pair.start + shift, pair.end + shift) for pair, shift in zip(pairs, shifts, strict=True)}
    return [piece], pairs, Provenance("", "align", ""), truth


def real(data, scratch):
    command = ["segment-corpus", data / "excerpts/videos", "--no-clips", "--workers", "1", "-w", scratch]
    subprocess.run([sys.executable, "-m", "sslsdata", *command], check=True, capture_output=True)
    with (data / "excerpts/truth.tsv").open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        times = {(row["video"], row["text"]): (float(row["start"]), float(row["end"])) for row in rows}
    workspace = Workspace.at(scratch)
    pairs = read_pairs(workspace)
    return read_pieces(workspace), pairs, read_provenance(workspace), {p.id: times[p.video, p.text] for p in pairs}


def report(name, count, pieces, pairs, provenance, truth):
    right = np.array([Span.from_seconds(p.start, p.end).iou(Span.from_seconds(*truth[p.id])) >= 0.5 for p in pairs])
    raw, now = np.array([pair.confidence for pair in pairs]), datetime.now(UTC)
    held, reaches, errors, delivered = [], [], [], []
    for seed in range(DRAWS):
        sample = draw_sample(pairs, pieces, provenance, SampleOptions(count=count, seed=seed), 1)
        log = [Correction(p.video, p.text, "moved", now, *truth[p.id], p.id, sample=sample.name) for p in sample.pairs]
        answers, fitted, calibrated = answers_to(sample, log), None, pairs
        if count >= FEWEST_ANSWERS:
            fitted = fit_calibration(*np.array([(each.pair.confidence, each.rightness) for each in answers]).T, 0.0)
            calibrated = [replace(pair, confidence=fitted.apply(pair.confidence)) for pair in pairs]
        estimate = estimate_from(sample, answers, replace(provenance, calibration=fitted), [WANTED])
        held.append(estimate.low <= 100 * right.mean() <= estimate.high)
        reaches.append((estimate.high - estimate.low) / 2)
        if fitted:
            drawn, confidences = {each.id for each in sample.pairs}, np.array([pair.confidence for pair in calibrated])
            unseen = np.array([pair.id not in drawn for pair in pairs])
            errors.append([np.mean((each - right)[unseen] ** 2) for each in (raw, confidences)])
            if (found := estimate.advice[0].found) and (kept := unseen & (confidences >= found.threshold)).any():
                delivered.append(100 * right[kept].mean())
    cells = [
        f"{name}: {len(pairs):,} pairs, {100 * right.mean():.1f}% right",
        str(count),
        f"{100 * np.mean(held):.1f}",
        f"{np.mean(reaches):.1f}",
        "{:.3f} to {:.3f}".format(*np.mean(errors, axis=0)) if errors else "",
        "{:.0f} ({:.0f} to {:.0f})".format(*np.percentile(delivered, (50, 5, 95))) if delivered else "",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    arguments = parser.parse_args()
    excerpts = real(arguments.data, arguments.scratch)
    for count in (30, 60):
        report("real excerpts", count, *excerpts)
    for name, power, count in (("too sure", 3, 50), ("too sure", 3, 200), ("calibrated already", 1, 100)):
        report(f"simulated, {name}", count, *simulated(power))


if __name__ == "__main__":
    main()
