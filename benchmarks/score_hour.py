"""Time, memory and accuracy of scoring and decoding one hour of stored features as a single video without cues.

    python benchmarks/score_hour.py WORKSPACE [CHECKPOINT]

The hour is the workspace's test pieces and then its dev pieces, end to end. They must be labelled, and have the
checkpoint's features and embeddings. CHECKPOINT defaults to the workspace's own.
"""

import argparse
import resource
import time
from contextlib import contextmanager

import numpy as np

from sslsdata.alignment import metrics
from sslsdata.alignment.aligner import align
from sslsdata.alignment.placement import proportional_spans
from sslsdata.alignment.segopt import segopt
from sslsdata.models.checkpoints import load_checkpoint
from sslsdata.models.scoring import score
from sslsdata.records import to_frames, to_seconds
from sslsdata.store.features import FeatureStore
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace
from sslsdata.train.examples import open_inputs
from sslsdata.train.tuning import timed


@contextmanager
def clock(name):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{name}: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Workspace.at)
    parser.add_argument("checkpoint", nargs="?")
    arguments = parser.parse_args()
    checkpoint = load_checkpoint(arguments.checkpoint or arguments.workspace.record.checkpoint)
    spec, everything = checkpoint.features, read_pieces(arguments.workspace)
    pieces, texts, truth, frames = [], [], [], 0
    for piece in (piece for split in ("test", "dev") for piece in everything if piece.split == split):
        if frames < to_frames(3600):
            pieces.append(piece)
            texts += [sentence.text for sentence in piece.sentences]
            truth += [sentence.label.shifted(frames) for sentence in piece.sentences]
            frames += spec.rows(piece.frames) * spec.stride
    inputs = open_inputs(FeatureStore(arguments.workspace, spec), pieces, checkpoint.text_model)
    print(f"{to_seconds(frames) / 60:.1f} minutes, {len(texts)} sentences")

    with clock("read and score"):
        features = np.concatenate([inputs.features(piece) for piece in pieces])
        evidence = score(checkpoint, features, frames, texts, inputs.sentence_tokens(texts))
    with clock("align"):
        placements = align(evidence, texts, checkpoint.prior).placements
    with clock("segopt"):
        segments = segopt(evidence, len(texts), scheme=checkpoint.label_scheme)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB")

    aligned = [placement and placement.span for placement in placements]
    for name, spans in (("blind", proportional_spans(texts, frames)), ("segopt", segments), ("align", aligned)):
        predicted = [timed(text, span) for text, span in zip(texts, spans, strict=False) if span]
        scores = metrics.score([metrics.Comparison(predicted, list(map(timed, texts, truth)))])
        print(f"{name}: pair@50 {scores.pair_accuracy_50:.1f}, pair@75 {scores.pair_accuracy_75:.1f}")


if __name__ == "__main__":
    main()
