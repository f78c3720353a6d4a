"""The whole chain on a small labelled folder of real video, cross-validated by recording.

    python benchmarks/train_excerpts.py VIDEOS TRUTH.tsv WORKSPACE [--backbone motion] [--epochs 20]

A video's recording is its name up to the first dot. Each fold trains SignBD on most recordings, chooses the epoch and
the weights on two more, and cuts the rest. Intervals are 95%, from resampling the recordings.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from sslsdata.alignment.labels import LabelScheme
from sslsdata.commands.build_benchmark import build_benchmark
from sslsdata.commands.segment_corpus import segment_corpus
from sslsdata.commands.train import train_model
from sslsdata.corpus.options import BuildOptions
from sslsdata.features.backbone import ExtractOptions
from sslsdata.features.extract import extract_features
from sslsdata.runner.workers import Workers
from sslsdata.scorers.cuts import SegmentOptions
from sslsdata.store.pairs import read_pairs
from sslsdata.store.pieces import read_pieces, write_pieces
from sslsdata.store.workspace import Workspace
from sslsdata.train.options import TrainOptions

FOLDS, DEV_RECORDINGS = 3, 2
DECODERS = {"blind": "proportional", "SignBD, SegOpt": "segopt", "SignBD, aligner": "align"}


def recording_of(piece):
    return piece.video.split(".")[0]


def overlaps(workspace, pieces):
    """By recording, each sentence's IoU with its pair."""
    pairs, found = {(pair.piece_id, pair.index): pair for pair in read_pairs(workspace)}, {}
    for piece in pieces:
        for sentence in piece.sentences:
            pair = pairs.get((piece.piece_id, sentence.index))
            found.setdefault(recording_of(piece), []).append(pair.span_in(piece).iou(sentence.label) if pair else 0.0)
    return found


def report(name, by_recording):
    groups, random = list(by_recording.values()), np.random.default_rng(0)
    samples = [np.concatenate([groups[i] for i in random.integers(len(groups), size=len(groups))]) for _ in range(2000)]
    ious, cells = np.concatenate(groups), []
    for least in (0.5, 0.75):
        low, high = np.percentile([100 * np.mean(sample >= least) for sample in samples], [2.5, 97.5])
        cells.append(f"{100 * np.mean(ious >= least):.1f} ({low:.0f}-{high:.0f})")
    print(f"| {name} | {' | '.join(cells)} | {ious.mean():.3f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("workspace", type=Workspace.at)
    parser.add_argument("--backbone", default="motion")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    corpus = BuildOptions(corpus="folder", root=arguments.videos, captions=arguments.truth, labelled=True).absolute()
    recipe = TrainOptions(epochs=arguments.epochs, batch_size=2, learning_rate=1e-3, schedule="cosine")
    workers, results = Workers(arguments.workers), {name: {} for name in DECODERS}
    with arguments.workspace.locked(create=True) as workspace:
        build_benchmark(workspace, vars(corpus), workers)
        extract_features(workspace, ExtractOptions(backbone=arguments.backbone), workers)
        pieces = read_pieces(workspace)
        recordings = sorted(set(map(recording_of, pieces)))
        for fold in range(FOLDS):
            test = recordings[fold::FOLDS]
            dev = recordings[(fold + 1) % FOLDS :: FOLDS][:DEV_RECORDINGS]
            splits = dict.fromkeys(recordings, "train") | dict.fromkeys(dev, "dev") | dict.fromkeys(test, "test")
            write_pieces(workspace, [replace(each, split=splits[recording_of(each)]) for each in pieces], LabelScheme())
            train_model(workspace, recipe)
            # Two recordings may be too few for the workspace to adopt it.
            checkpoint = str(max(workspace.root.glob("checkpoints/*/model.safetensors"), key=os.path.getmtime))
            for name, decoder in DECODERS.items():
                segment_corpus(
                    workspace, corpus, SegmentOptions(decoder=decoder, clips=False, checkpoint=checkpoint), workers
                )
                results[name] |= overlaps(workspace, [piece for piece in pieces if recording_of(piece) in test])
    print("| method | pair@50 | pair@75 | mean IoU |\n| --- | --- | --- | --- |")
    for name, by_recording in results.items():
        report(name, by_recording)


if __name__ == "__main__":
    main()
