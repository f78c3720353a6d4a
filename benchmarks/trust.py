"""Accuracy and confidence of `segment-corpus` beside its baselines, with captions that are right and wrong.

    python benchmarks/trust.py DATA SCRATCH [PART ...] [--seed N]

DATA holds the folders that docs/data.md lists. SCRATCH keeps the corpora and workspaces, so a second run is quicker.
The baseline is the cues as given where there are any, and else the blind split. It needs ffmpeg.
"""

import argparse
import csv
import itertools
import re
import resource
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

TOOLS = Path(__file__).resolve().parents[1] / "tools"
sys.path.insert(0, str(TOOLS))
from score_pairs import score  # noqa: E402

SURE = 0.9
BROADCASTS = ("signed", "slow", "late", "jump", "wander", "spoken", "live", "untimed", "other", "black", "testcard")
LATE_SECONDS = (2, 15)
RUNS_IN_TWO_HOURS = 200


def run(*arguments):
    """Exit status 1 only says that some sentences failed."""
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(done.stderr)
    return done.stdout


def sslsdata(workspace, *arguments):
    return run("-m", "sslsdata", *arguments, "-w", workspace)


def made(folder, tool, data, *arguments):
    if not folder.exists():
        run(TOOLS / f"{tool}.py", data, folder, *arguments)
    return folder


def read_table(path, delimiter="\t"):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ("video", "start", "end", "text"), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    return path


def report(name, workspace, truth, *arguments, baseline):
    """Cuts with the baseline's decoder and then with the default one, and prints a row."""
    truth, reading = (
        read_table(truth),
        [each for each in arguments if not str(each).startswith(("--checkpoint=", "--spottings="))],
    )
    sslsdata(workspace, "segment-corpus", *reading, "--no-clips", "--decoder", baseline)
    theirs = score(pq.read_table(workspace / "pairs.parquet").to_pylist(), truth)
    sslsdata(workspace, "segment-corpus", *arguments, "--no-clips", "--relearn")
    pairs = pq.read_table(workspace / "pairs.parquet").to_pylist()
    ours, sure = score(pairs, truth), [pair for pair in pairs if pair["confidence"] >= SURE]
    rows = pq.read_table(workspace / "verdicts.parquet").to_pylist()
    verdicts = Counter(row["verdict"] + ", source set aside" * bool(row["set_aside"]) for row in rows)
    cells = [
        name,
        f"{'cues' if baseline == 'cues' else 'blind'} {theirs['pair_accuracy_50']:.0f} ({theirs['mean_iou']:.3f})",
        f"{ours['pair_accuracy_50']:.1f} ({ours['mean_iou']:.3f})" if pairs else "no pair",
        f"{ours['mean_confidence']:.0f}" if pairs else "",
        f"{len(sure):,} of {len(pairs):,}, {score(sure, truth)['precision']:.0f}% right" if sure else "none",
        "; ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def real(data, scratch, seed):
    excerpts, timed = data / "excerpts", scratch / "speech-timed"
    truth = excerpts / "truth.tsv"
    report("excerpts", scratch / "w-excerpts", truth, excerpts / "videos", baseline="proportional")
    shutil.copytree(excerpts / "speech-timed", timed, dirs_exist_ok=True, copy_function=shutil.copyfile)
    names = {path.stem for path in timed.glob("*.vtt")}
    timed.chmod(0o755)
    for name in names:
        shutil.copyfile(excerpts / f"videos/{name}.mp4", timed / f"{name}.mp4")
    truth = write_table(scratch / "speech-timed.tsv", [row for row in read_table(truth) if row["video"] in names])
    report("excerpts, speech-timed cues", scratch / "w-timed", truth, timed, "--keep-cues", baseline="cues")
    videos, truth = phoenix_runs(data / "phoenix2014t", scratch / "phoenix")
    report("PHOENIX clips", scratch / "w-phoenix", truth, videos, baseline="proportional")


def phoenix_runs(source, folder):
    """Joins each run of consecutive clips into one video."""
    if (truth := folder.with_suffix(".tsv")).exists():
        return folder, truth
    folder.mkdir(exist_ok=True)
    texts = {row["name"]: row["translation"] for path in source.glob("*.corpus.csv") for row in read_table(path, "|")}
    frames = {row["name"]: int(row["num_frames"]) for row in read_table(source / "frames_and_alignments.tsv")}
    clips, rows = sorted((source / "videos").resolve().glob("*.mp4")), []
    places = {
        clip: (clip.stem.rpartition("-")[0], int(clip.stem.rpartition("-")[2]) - at) for at, clip in enumerate(clips)
    }
    for _, group in itertools.groupby(clips, places.get):
        run = list(group)
        inputs, name = [part for clip in run for part in ("-i", clip)], run[0].stem
        joining = ["-filter_complex", f"concat=n={len(run)}", "-crf", "12", folder / f"{name}.mp4"]
        subprocess.run(["ffmpeg", "-v", "error", "-y", *inputs, *joining], check=True)
        (folder / f"{name}.txt").write_text("".join(f"{texts[clip.stem]}\n" for clip in run), encoding="utf-8")
        edges = itertools.pairwise(np.cumsum([0, *(frames[clip.stem] for clip in run)]) / 25)
        rows += [
            {"video": name, "start": a, "end": b, "text": texts[clip.stem]}
            for clip, (a, b) in zip(run, edges, strict=True)
        ]
    return folder, write_table(truth, rows)


def cues(data, scratch, seed):
    for kind in ("speech", "outro", "part"):
        folder = made(scratch / f"{kind}-{seed}", "make_cue_corpus", data, "--kind", kind, "--seed", seed)
        workspace, features = scratch / f"w-{folder.name}", ("--features", folder, "--feature-stride", 4)
        sslsdata(workspace, "build-benchmark", "folder", folder, "--captions", folder / "captions.tsv", *features)
        report(f"cue corpus, {kind}", workspace, Path(f"{folder}.truth.tsv"), baseline="cues")


def broadcasts(data, scratch, seed):
    folder = made(scratch / f"broadcasts-{seed}", "make_broadcasts", data, "--seed", seed)
    for kind in BROADCASTS:
        baseline = "proportional" if kind == "untimed" else "cues"
        # The kinds that show the signing share its scores.
        workspace = scratch / f"w-{kind if kind in ('black', 'testcard') else 'broadcast'}"
        report(f"broadcast, {kind}", workspace, folder / "truth.tsv", folder / kind, baseline=baseline)


def spottings(data, scratch, seed):
    """Simulated: a word of four letters or more, within a second of its place. A wrong one is anywhere within 30 s."""
    folder = made(scratch / f"broadcasts-{seed}", "make_broadcasts", data, "--seed", seed)
    truth, random = read_table(folder / "truth.tsv"), np.random.default_rng(seed)
    for count, wrong in ((1, 0.5), (3, 0.2), (3, 1.0)):
        lines = ["video,time,word"]
        for row in truth:
            start, end, words = float(row["start"]), float(row["end"]), re.findall(r"[A-Za-z']+", row["text"])
            for at in random.permutation([at for at, word in enumerate(words) if len(word) > 3])[:count].tolist():
                reach = 30 if random.random() < wrong else 1
                time = start + (at + 0.5) / len(words) * (end - start) + random.uniform(-reach, reach)
                lines.append(f"broadcast,{max(time, 0):.2f},{words[at]}")
        (table := scratch / "spottings.csv").write_text("\n".join(lines), encoding="utf-8")
        name, arguments = (
            f"untimed, {count} spotted a sentence, {wrong:.0%} wrong",
            (folder / "untimed", f"--spottings={table}"),
        )
        report(name, scratch / "w-broadcast", folder / "truth.tsv", *arguments, baseline="proportional")


def other_video(data, scratch, seed):
    """A checkpoint that was trained on the demo's drawn figure, on the real excerpts."""
    demo, checkpoint = scratch / "demo", scratch / "drawn.safetensors"
    if not checkpoint.exists():
        from sslsdata.commands.demo import write_demo_corpus

        write_demo_corpus(demo)
        (demo / "splits.csv").write_text("video,split\nweather,train\nbaking,train\ntravel/trains,dev\n")
        labels = ("--captions", demo / "truth.tsv", "--labelled", "--splits", demo / "splits.csv")
        sslsdata(scratch / "w-demo", "build-benchmark", "folder", demo / "videos", *labels)
        sslsdata(scratch / "w-demo", "extract-features", "--backbone", "motion")
        sslsdata(scratch / "w-demo", "train", "--model", "tcn", "--epochs", 60, "--out", checkpoint)
    arguments = (data / "excerpts/truth.tsv", data / "excerpts/videos", f"--checkpoint={checkpoint}")
    report("excerpts, a drawn figure's checkpoint", scratch / "w-other-video", *arguments, baseline="proportional")


def simulated(data, scratch, seed, runs_per_video, videos):
    """The first videos of simulated PHOENIX, by their rows of true times."""
    arguments = ("--joined", "--seed", seed, "--runs-per-video", runs_per_video)
    folder, rows = (
        made(scratch / f"simulated-{seed}-{runs_per_video}", "simulate_phoenix_features", data, *arguments),
        defaultdict(list),
    )
    for row in read_table(Path(f"{folder}.truth.tsv")):
        rows[row["video"]].append(row)
    return folder, list(rows.values())[videos]


def imported(workspace, source, videos, captions):
    """Builds a workspace of these videos, and gives the table of their true times."""
    folder = workspace.with_name(f"{workspace.name}-features")
    folder.mkdir(exist_ok=True)
    for rows in videos:
        shutil.copyfile(source / f"{rows[0]['video']}.npy", folder / f"{rows[0]['video']}.npy")
    table = write_table(folder.with_name(f"{workspace.name}-captions.tsv"), captions)
    sslsdata(workspace, "build-benchmark", "folder", folder, "--captions", table, "--features", folder)
    return write_table(folder.with_name(f"{workspace.name}-truth.tsv"), itertools.chain(*videos))


def late(rows, random):
    """As live subtitles are, with a lag that is drawn again each minute."""
    lags = random.uniform(*LATE_SECONDS, int(float(rows[-1]["end"]) / 60) + 2)

    def clock(seconds):
        return float(seconds) + np.interp(float(seconds) / 60, range(len(lags)), lags)

    return [row | {"start": clock(row["start"]), "end": clock(row["end"])} for row in rows]


def untimed(rows):
    return [row | {"start": "", "end": ""} for row in rows]


def no_labels(data, scratch, seed):
    random = np.random.default_rng(seed)
    for name, runs in (("short videos", 1), ("12-minute videos", 20)):
        source, videos = simulated(data, scratch, seed, runs, slice(RUNS_IN_TWO_HOURS // runs))
        workspace = scratch / f"w-late-{seed}-{runs}"
        truth = imported(workspace, source, videos, [row for rows in videos for row in late(rows, random)])
        sslsdata(workspace, "train", "--no-labels", "--out", workspace.with_suffix(".safetensors"))
        report(f"simulated {name}, late cues, trained without labels", workspace, truth, baseline="cues")


def wrong_captions(data, scratch, seed):
    """The checkpoint of `no_labels` on unseen videos, of which some or all have the next video's captions."""
    checkpoint = f"--checkpoint={scratch / f'w-late-{seed}-1.safetensors'}"
    source, videos = simulated(data, scratch, seed, 1, slice(RUNS_IN_TWO_HOURS, RUNS_IN_TWO_HOURS + 101))
    for name, every in (("none", 1000), ("a fifth", 5), ("all", 1)):
        captions = [
            row | {"video": rows[0]["video"]}
            for at, rows in enumerate(videos[:-1])
            for row in untimed(videos[at + ((at + 1) % every == 0)])
        ]
        workspace = scratch / f"w-wrong-{seed}-{every}"
        truth = imported(workspace, source, videos[:-1], captions)
        report(f"simulated, wrong captions on {name}", workspace, truth, checkpoint, baseline="proportional")


def speed(data, scratch, seed):
    """CPU seconds for a simulated hour whose scores are stored."""
    source, videos = simulated(data, scratch, seed, 100, slice(3, 4))
    for name, captions in (("cues", videos[0]), ("no cues", untimed(videos[0]))):
        for checkpoint in ("none", scratch / f"w-late-{seed}-1.safetensors"):
            imported(workspace := scratch / "w-hour", source, videos, captions)
            command = ("segment-corpus", "--no-clips", "--checkpoint", checkpoint)
            sslsdata(workspace, *command)
            shutil.rmtree(workspace / "cache/cuts")
            (workspace / "trust.json").unlink(missing_ok=True)
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            sslsdata(workspace, *command)
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
            print(f"An hour with {name}, {'built-in' if checkpoint == 'none' else 'checkpoint'}: {seconds:.1f} CPU s")


PARTS = {
    part.__name__: part for part in (real, cues, broadcasts, spottings, other_video, no_labels, wrong_captions, speed)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)}. The last two use the checkpoint of no_labels.")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    given.scratch.mkdir(parents=True, exist_ok=True)
    print(
        "| corpus | baseline | right, % (mean IoU) | mean confidence | at 0.9 or more | verdicts |\n"
        + "| --- " * 6
        + "|"
    )
    for part in given.parts or PARTS:
        PARTS[part](given.data, given.scratch.resolve(), given.seed)
