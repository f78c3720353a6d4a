"""CPU time and peak memory of each export, for some number of synthetic pairs and for ten times as many.

    python benchmarks/export_scaling.py [--pairs 1000] [FORMAT ...]

A pair lasts 2 s, with a clip of 160x120 and 1024-dimensional features at stride 4. The time leaves out imports.
gfslt, which encodes every picture, gets a twentieth of the pairs.
"""

import argparse
import os
import resource
import shutil
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sslsdata.alignment.labels import LabelScheme
from sslsdata.commands.export import export_pairs
from sslsdata.exports.options import FORMATS, ExportOptions
from sslsdata.records import Clip, FeatureSpec, File, Pair, Piece, Sentence, Span
from sslsdata.runner.workers import Workers
from sslsdata.store.features import FeatureStore
from sslsdata.store.keys import digest_of, pair_id
from sslsdata.store.pairs import Provenance, write_pairs
from sslsdata.store.pieces import corpus_key, write_pieces
from sslsdata.store.workspace import Workspace
from sslsdata.video.write import write_video

PAIRS_PER_VIDEO, PAIR_SECONDS, PAIR_FRAMES = 10, 2, 50
SPEC = FeatureSpec("synthetic", 1024, 4, 1.5)


def fill(workspace, count):
    random, frames = np.random.default_rng(0), PAIRS_PER_VIDEO * PAIR_FRAMES
    picture = random.integers(256, size=(120, 160, 3), dtype=np.uint8)
    for name, length in (("video.mp4", frames), ("clip.mp4", PAIR_FRAMES)):
        write_video(workspace.root / name, (np.roll(picture, 2 * shift, axis=1) for shift in range(length)))
    video = File(workspace.root / "video.mp4", digest_of(workspace.root / "video.mp4"))
    sentences = tuple(Sentence(f"This is sentence {index} of a video.", index) for index in range(PAIRS_PER_VIDEO))
    names = [f"video{number}" for number in range(count // PAIRS_PER_VIDEO)]
    pieces = [Piece(name, name, "train", (Clip(name, Span(0, frames), video),), sentences) for name in names]
    write_pieces(workspace, pieces, LabelScheme())
    store, rows = FeatureStore(workspace, SPEC), random.standard_normal((SPEC.rows(frames), SPEC.dimensions))
    store.write((piece, 0, rows.astype(np.float16)) for piece in pieces)
    store.make_current()
    times = [(each, each.index * PAIR_SECONDS, (each.index + 1) * PAIR_SECONDS) for each in sentences]
    pairs = (
        Pair(pair_id(name, each.text, 0), name, each.index, each.text, start, end, 0.9, "clip.mp4", name, "train")
        for name in names
        for each, start, end in times
    )
    write_pairs(workspace, pairs, Provenance(corpus_key(pieces), "align", "no scorer"))


def prepare(root, count):
    with Workspace.at(root).locked(create=True) as workspace:
        fill(workspace, count)


def measure(root, kind):
    import_module(f"sslsdata.exports.formats.{FORMATS[kind].module}")
    out, began = root.with_name("out"), os.times()
    export_pairs(Workspace.at(root), ExportOptions(format=kind, out=out), Workers(1))
    ended = os.times()
    seconds = f"{ended.user - began.user:6.2f} s user {ended.system - began.system:6.2f} s system"
    written = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    shutil.rmtree(out)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, written / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(FORMATS))
    parser.add_argument("--pairs", type=int, default=1000)
    arguments = parser.parse_args()
    with (
        TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        for kind in arguments.formats:
            fewer = max(arguments.pairs // (20 if kind == "gfslt" else 1), PAIRS_PER_VIDEO)
            for count in (fewer, 10 * fewer):
                if not (root := Path(scratch, str(count))).exists():
                    fresh.submit(prepare, root, count).result()
                seconds, peak, written = fresh.submit(measure, root, kind).result()
                print(f"{kind:<12}{count:>7,} pairs {seconds}, peak {peak:4.0f} MB, wrote {written:6.1f} MB")


if __name__ == "__main__":
    main()
