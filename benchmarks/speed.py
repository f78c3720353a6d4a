"""CPU time and peak memory of the commands and the Python API, on a small and a large input, in one table.

    python benchmarks/speed.py DATA SCRATCH [PART ...] [--against CHECKOUT]

Each job is a whole process on one thread, with its start-up. The difference between the two inputs gives the cost of
each further hour or pair. SCRATCH keeps the inputs, and making them needs ffmpeg with flite. I3D has its own benchmark.
"""

import argparse
import compileall
import csv
import json
import math
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

EXCERPT = "excerpts/videos/-06_nJnhORg.1.mp4"
SENTENCES_PER_VIDEO, SENTENCE_SECONDS, DISTINCT_VIDEOS = 17, 6, 30
ONE_WORKER, BARE_DECODE = "--workers=1", "bare decode"

DECODE = """
import av
with av.open(sys.argv[1]) as container:
    container.streams.video[0].codec_context.thread_count = 1
    sum(1 for _ in container.decode(video=0))
"""
LOAD = """
from torch.utils.data import DataLoader
pairs = sslsdata.PairDataset(sys.argv[1], source=sys.argv[2], size=224 if sys.argv[2] == "video" else None)
assert sum(len(batch["id"]) for batch in DataLoader(pairs, 2, shuffle=True, collate_fn=sslsdata.collate_pairs))
"""
SHORTEN_ONE_PAIR = """
import json, pyarrow.parquet as pq
pair = next(row for row in pq.read_table(sys.argv[1] + "/pairs.parquet")[:999].to_pylist() if not row["corrected"])
decision = {name: pair[name] for name in ("id", "video", "text", "start")}
decision |= {"end": pair["end"] - 0.04, "verdict": "moved"}
json.dump({"sslsdata": "review", "format_version": 1, "decisions": [decision]}, open(sys.argv[2], "w"))
"""
ALIGN = """
import numpy as np
given = dict(np.load(sys.argv[1]))
sslsdata.align(given["texts"].tolist(), float(sys.argv[2]), **{name: given[name] for name in sys.argv[3:]})
"""


@dataclass(frozen=True)
class Cost:
    seconds: float = math.nan
    megabytes: float = math.nan


@dataclass(frozen=True)
class Trial:
    """One checkout on one input. `size` counts seconds of video, or pairs."""

    checkout: Path
    data: Path
    size: int
    inputs: Path
    work: Path

    def python(self, *arguments):
        """Return the process's cost, or NaN if it fails. Its peak counts ours too, so this script imports little."""
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
        with TemporaryFile("w+") as output:
            command = [sys.executable, *map(str, arguments)]
            process = subprocess.Popen(command, cwd=self.checkout, env=environment, stdout=output, stderr=output)
            _, status, used = os.wait4(process.pid, 0)
            if status:
                output.seek(0)
                print(f"{self.checkout}: {command[1:]} failed:\n{output.read()[-1000:]}", file=sys.stderr)
                return Cost()
        return Cost(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)

    def script(self, code, *arguments):
        return self.python("-c", f"import sys, sslsdata\n{code}", *arguments)

    def command(self, *arguments):
        return self.python("-m", "sslsdata", *arguments, "-w", self.work)

    def first_cut(self, *options):
        shutil.rmtree(self.work, ignore_errors=True)
        return self.command("segment-corpus", self.inputs, ONE_WORKER, *options)

    def export(self, kind, *options):
        cost = self.command("export", kind, out := self.work.with_suffix(".out"), ONE_WORKER, *options)
        shutil.rmtree(out, ignore_errors=True)
        return cost

    def correction(self):
        self.script(SHORTEN_ONE_PAIR, self.work, saved := self.work.with_suffix(".json"))
        return self.command("import-corrections", saved, ONE_WORKER)

    def sentences(self, count, seconds=SENTENCE_SECONDS):
        """Return real sentences, shortened to what could be signed in so many seconds."""
        with (self.data / "how2sign/how2sign_realigned_train.csv").open(encoding="utf-8") as file:
            rows = zip(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE), range(count), strict=False)
            return [" ".join(row["SENTENCE"].split()[: 4 * seconds]) for row, _ in rows]


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)], check=True)


def write_excerpt(trial, height):
    """Write real signing, in a loop if need be, with sentences that have no times."""
    once, video = trial.inputs.with_suffix(".mp4"), trial.inputs / "video.mp4"
    if not video.exists():
        scaling = "-vf", f"scale=-2:{height}:flags=fast_bilinear", "-preset", "veryfast"
        ffmpeg("-i", trial.data / EXCERPT, "-t", min(trial.size, 60), *scaling, once)
        ffmpeg("-stream_loop", -1, "-i", once, "-t", trial.size, "-c", "copy", video)
        video.with_suffix(".txt").write_text("\n".join(trial.sentences(trial.size // SENTENCE_SECONDS)), "utf-8")
    return video


def write_captions(trial, videos, seconds):
    texts = iter(trial.sentences(videos * SENTENCES_PER_VIDEO, seconds))
    times = ["00:{:02}:{:02},000".format(*divmod(at * seconds, 60)) for at in range(SENTENCES_PER_VIDEO + 1)]
    for number in range(videos):
        cues = (f"{at + 1}\n{times[at]} --> {times[at + 1]}\n{next(texts)}\n\n" for at in range(SENTENCES_PER_VIDEO))
        (trial.inputs / f"v{number}.srt").write_text("".join(cues), "utf-8")


def write_tiny_videos(trial, videos):
    """Write different videos of 32 x 32 pixels, with a cue for each second."""
    if not (trial.inputs / "v0.srt").exists():
        pattern = "-f", "lavfi", "-i", "cellauto=s=61x8:rule=30:seed=0,crop=8:8,scale=32:32:flags=neighbor"
        parts = "-g", 25 * SENTENCES_PER_VIDEO, "-sc_threshold", 0, "-f", "segment", "-reset_timestamps", 1
        ffmpeg(*pattern, "-t", videos * SENTENCES_PER_VIDEO, "-pix_fmt", "yuv420p", *parts, trial.inputs / "v%d.mp4")
        write_captions(trial, videos, 1)


def video(trial):
    """real, 360p"""
    yield BARE_DECODE, trial.script(DECODE, write_excerpt(trial, 360))
    yield "segment-corpus --no-clips", trial.first_cut("--no-clips")
    yield "segment-corpus", trial.first_cut()
    yield "sample, of every second pair", trial.command("sample", trial.size // 12, "--seed=0", ONE_WORKER)
    yield "export videofolder --size 224 --fps 25", trial.export("videofolder", "--size=224", "--fps=25")
    yield "export gfslt", trial.export("gfslt")
    yield "PairDataset, video", trial.script(LOAD, trial.work, "video")
    yield "extract-features --backbone motion", trial.command("extract-features", "--backbone=motion", ONE_WORKER)


def poses(trial):
    """real, 360p"""
    write_excerpt(trial, 360)
    yield "segment-corpus --spotter asl --no-clips", trial.first_cut("--spotter=asl", "--no-clips")
    yield "export pose", trial.export("pose")
    yield "PairDataset, stored poses", trial.script(LOAD, trial.work, "pose")


def hd(trial):
    """real, scaled up to 1080p"""
    yield BARE_DECODE, trial.script(DECODE, write_excerpt(trial, 1080))
    yield "segment-corpus", trial.first_cut()
    yield "segment-corpus --size 256", trial.first_cut("--size=256")


def long(trial):
    """real, one video of 90p"""
    write_excerpt(trial, 90)
    yield "segment-corpus", trial.first_cut()


def speech(trial):
    """a synthetic voice"""
    if not (path := trial.inputs / "video.mp4").exists():
        (script := trial.inputs.with_suffix(".txt")).write_text(" ".join(trial.sentences(trial.size // 3)), "utf-8")
        sources = "-f", "lavfi", "-i", "testsrc=s=32x32", "-f", "lavfi", "-i", f"flite=textfile={script}:voice=slt"
        ffmpeg(*sources, "-t", trial.size, "-pix_fmt", "yuv420p", path)
    options = "--speech", "--speech-model=openai/whisper-base", "--no-clips"
    yield "segment-corpus --speech, with whisper-base", trial.first_cut(*options)


def align(trial):
    """synthetic scores"""
    random, texts = np.random.default_rng(0), trial.sentences(trial.size // SENTENCE_SECONDS)
    edges = np.cumsum([0, *(random.lognormal(0, 0.3) * (10 + len(text)) for text in texts)])
    spans = np.column_stack([edges[:-1], edges[1:]]) * trial.size / edges[-1]
    steps = np.arange(0, trial.size, 0.5)
    similarity = random.standard_normal((len(texts), len(steps)), np.float32)
    similarity += (spans[:, :1] <= steps) & (steps < spans[:, 1:])
    cues = spans + random.normal(2, 0.5, (len(texts), 1))
    np.savez(saved := trial.inputs / "given.npz", texts=texts, cues=cues, similarity=similarity)
    for names in ((), ("similarity",), ("cues", "similarity")):
        yield f"align, with {' and '.join(names) or 'texts alone'}", trial.script(ALIGN, saved, trial.size, *names)


def clips(trial):
    """synthetic, of 1 s at 32 x 32"""
    write_tiny_videos(trial, trial.size // SENTENCES_PER_VIDEO)
    yield "--help", trial.python("-m", "sslsdata", "--help")
    yield "segment-corpus", trial.first_cut("--keep-cues")
    for kind in ("multimodalhugs", "unisign", "webdataset", "videofolder", "csv", "vtt", "srt", "elan"):
        yield f"export {kind}", trial.export(kind)
    yield "clean", trial.command("clean")


def features(trial):
    """real sentences of 6 s, random features"""
    if not (trial.inputs / "v0.srt").exists():
        random, rows = np.random.default_rng(0), math.ceil(SENTENCES_PER_VIDEO * SENTENCE_SECONDS * 25 / 4)
        for number in range(videos := trial.size // SENTENCES_PER_VIDEO):
            np.save(trial.inputs / f"v{number}.npy", random.random((rows, 1024), np.float32).astype(np.float16))
        write_captions(trial, videos, SENTENCE_SECONDS)
    options = "--features", trial.inputs, "--feature-stride=4", "--keep-cues", "--no-clips"
    yield "segment-corpus --features", trial.first_cut(*options)
    for kind in ("signjoey", "fairseq", "webdataset"):
        yield f"export {kind}", trial.export(kind)
    yield "PairDataset, features", trial.script(LOAD, trial.work, "features")
    yield "embed-captions", trial.command("embed-captions")


def again(trial):
    """synthetic, 17 to a video"""
    if not trial.work.exists():
        cut_and_multiply(trial)
    trial.command("segment-corpus", trial.inputs, ONE_WORKER)
    yield "segment-corpus, no change", trial.command("segment-corpus", trial.inputs, ONE_WORKER)
    yield "import-corrections, one decision", trial.correction()
    yield "status", trial.command("status")
    yield "sample 30", trial.command("sample", 30, "--seed=0", ONE_WORKER)
    yield "evaluate --truth", trial.command("evaluate", "--truth", trial.inputs)
    yield "load_pairs", trial.script("sslsdata.load_pairs(sys.argv[1])", trial.work)


def cut_and_multiply(trial):
    """Spare a long first cut: cut a few videos, and copy them with their captions and clips under other names."""
    from sslsdata.store.keys import safe_name

    originals = replace(trial, inputs=trial.inputs.with_name("originals"))
    originals.inputs.mkdir(exist_ok=True)
    write_tiny_videos(originals, DISTINCT_VIDEOS)
    originals.first_cut("--keep-cues")
    names, clips = [f"v{number}" for number in range(trial.size // SENTENCES_PER_VIDEO)], trial.work / "clips"
    for name, original in zip(names, cycle(names[:DISTINCT_VIDEOS])):
        for suffix in (".mp4", ".srt"):
            if not (copy := trial.inputs / f"{name}{suffix}").exists():
                shutil.copyfile(originals.inputs / f"{original}{suffix}", copy)
        if name != original:
            shutil.copytree(clips / safe_name(original), clips / safe_name(name), copy_function=os.link)
    # The weights would be learnt again from a corpus that has grown so much, and every cut made again.
    trust = json.loads((path := trial.work / "trust.json").read_text())
    path.write_text(json.dumps({key: learnt | {"piece_ids": names} for key, learnt in trust.items()}))


# What a part's size counts, and the factor from CPU seconds for each of them to the unit of the further cost.
SECONDS, PAIRS = ("s", 60, "min an hour"), ("pairs", 1000, "ms a pair")
PARTS = {
    video: (SECONDS, 12, 120),
    poses: (SECONDS, 6, 18),
    hd: (SECONDS, 6, 60),
    long: (SECONDS, 120, 1200),
    speech: (SECONDS, 15, 75),
    align: (SECONDS, 60, 3600),
    clips: (PAIRS, 34, 510),
    features: (PAIRS, 34, 1020),
    again: (PAIRS, 510, 51_000),
}


def measure(part, data, scratch, checkouts):
    """Print a row for each job, and return whether all ran. The checkouts take turns, so both meet the same load."""
    ((counted, factor, unit), *sizes), runs, bare, all_ran = PARTS[part], [], None, True
    for checkout, size in [(checkouts[0], sizes[0]), *((each, sizes[1]) for each in checkouts)]:
        (inputs := scratch / f"{part.__name__}-{size}").mkdir(parents=True, exist_ok=True)
        runs.append(part(Trial(checkout, data, size, inputs, Path(f"{inputs}-{checkouts.index(checkout)}"))))
    print(f"| **{part.__name__}: {sizes[0]:,} and {sizes[1]:,} {counted}, {part.__doc__}** | | | | |")
    for (name, small), (_, large), *others in zip(*runs, strict=True):
        ratios = [f"{large.seconds / bare:.2f} bare decodes"] if bare else []
        ratios += [f"{large.seconds / other.seconds:.2f} of the other's {other.seconds:.1f} s" for _, other in others]
        cells = [
            name,
            f"{small.seconds:.1f}, {large.seconds:.1f}",
            f"{small.megabytes:.0f}, {large.megabytes:.0f}",
            f"{factor * (large.seconds - small.seconds) / (sizes[1] - sizes[0]):.2f} {unit}",
            "; ".join(ratios),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
        bare = large.seconds if name == BARE_DECODE else bare
        all_ran &= not math.isnan(small.seconds + large.seconds)
    return all_ran


def main():
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="also time this code, on the large inputs")
    given = parser.parse_args()
    checkouts = [each.resolve() for each in (Path(__file__).resolve().parents[1], given.against) if each]
    for checkout in checkouts:  # An installed package starts from bytecode.
        compileall.compile_dir(checkout / "sslsdata", quiet=1)
    print("| job | CPU seconds | peak memory, MB | further cost | the large input's time |\n" + "| --- " * 5 + "|")
    data, scratch = given.data.resolve(), given.scratch.resolve()
    failed = [name for name in given.parts or parts if not measure(parts[name], data, scratch, checkouts)]
    sys.exit(f"Some jobs failed in: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
