"""Accuracy and confidence of `segment-corpus` beside its baselines, with captions that are right and wrong.

    python benchmarks/accuracy.py DATA SCRATCH [PART ...] [--seed N]

DATA holds the folders that docs/data.md lists. SCRATCH keeps the corpora and workspaces, so a second run is quicker.
The baseline is the cues as given where there are any, and else the blind split. It needs ffmpeg.
"""

import argparse
import csv
import itertools
import re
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
# A workspace remembers its evidence, so each row clears it first.
NO_EVIDENCE = ("--no-poses", "--spotter=none", "--spottings=none", "--scores=none", "--checkpoint=none")
SPOTTER = ("--poses", "--spotter=asl")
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


def print_row(name, baseline, pairs, truth, remark=""):
    ours, sure = score(pairs, truth), [pair for pair in pairs if pair["confidence"] >= SURE]
    cells = [
        name,
        baseline,
        f"{ours['pair_accuracy_50']:.1f} ({ours['mean_iou']:.3f})" if pairs else "no pair",
        f"{ours['mean_confidence']:.0f}" if pairs else "",
        f"{len(sure):,} of {len(pairs):,}, {score(sure, truth)['precision']:.0f}% right" if sure else "none",
        remark,
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def report(name, workspace, truth, *reading, baseline=None, evidence=(), only=None):
    """Cuts with the baseline's decoder and then with the default one, and prints a row, perhaps of `only` one video."""

    def cut(*options):
        sslsdata(workspace, "segment-corpus", *reading, "--no-clips", *options)
        tables = (pq.read_table(workspace / f"{each}.parquet").to_pylist() for each in ("pairs", "verdicts"))
        return ([row for row in rows if only in (None, row["video"])] for rows in tables)

    truth, theirs = read_table(truth), ""
    if baseline:
        found = score(next(cut("--decoder", baseline)), truth)
        theirs = (
            f"{'cues' if baseline == 'cues' else 'blind'} {found['pair_accuracy_50']:.0f} ({found['mean_iou']:.3f})"
        )
    pairs, rows = cut("--relearn", *NO_EVIDENCE, *evidence)
    verdicts = Counter(row["verdict"] + ", source set aside" * bool(row["set_aside"]) for row in rows)
    print_row(name, theirs, pairs, truth, "; ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))


def copied(folder, *paths):
    folder.mkdir(exist_ok=True)
    for path in paths:
        if not (folder / path.name).exists():
            shutil.copyfile(path, folder / path.name)
    return folder


def real(data, scratch, seed, name="", evidence=(), workspace="w-excerpts"):
    excerpts, workspace, is_first = data / "excerpts", scratch / workspace, not name
    truth, cues = excerpts / "truth.tsv", list((excerpts / "speech-timed").glob("*.vtt"))
    report(
        f"excerpts{name}",
        workspace,
        truth,
        excerpts / "videos",
        baseline=is_first and "proportional",
        evidence=evidence,
    )
    timed = copied(scratch / "speech-timed", *cues, *(excerpts / f"videos/{path.stem}.mp4" for path in cues))
    names = {path.stem for path in cues}
    truth = write_table(scratch / "speech-timed.tsv", [row for row in read_table(truth) if row["video"] in names])
    report(
        f"excerpts, speech times{name}",
        workspace,
        truth,
        timed,
        "--keep-cues",
        baseline=is_first and "cues",
        evidence=evidence,
    )


def phoenix(data, scratch, seed):
    """German Sign Language, about which the ASL spotter knows nothing."""
    videos, truth = phoenix_runs(data / "phoenix2014t", scratch / "phoenix")
    report("PHOENIX clips", scratch / "w-phoenix", truth, videos, baseline="proportional")
    for evidence in (SPOTTER[:1], SPOTTER):
        report(f"PHOENIX clips, {evidence[-1]}", scratch / "w-phoenix", truth, videos, evidence=evidence)


def sharing_poses(scratch, name, videos):
    """A workspace that starts with the poses of the others, which take about 4 CPU minutes for each 15 of video."""
    if not (workspace := scratch / f"w-poses-{name}").exists():
        sslsdata(workspace, "segment-corpus", videos, "--decoder=proportional", "--no-clips")
        for other in scratch.glob("w-poses-*/features"):
            if other.parent != workspace:
                shutil.copytree(other, workspace / "features", dirs_exist_ok=True)
    return workspace


def spotter(data, scratch, seed):
    workspace = sharing_poses(scratch, "excerpts", data / "excerpts/videos")
    for evidence in (SPOTTER[:1], SPOTTER):
        real(data, scratch, seed, f", {evidence[-1]}", evidence, workspace)
    folder = made(scratch / f"broadcasts-{seed}", "make_broadcasts", data, "--seed", seed)
    workspace, truth = sharing_poses(scratch, "broadcast", folder / "untimed"), folder / "truth.tsv"
    for kind in BROADCASTS[:8]:
        report(f"broadcast, {kind}, --spotter=asl", workspace, truth, folder / kind, evidence=SPOTTER)
    mixed = copied(scratch / "mixed", *(data / "excerpts/videos").iterdir(), *(folder / "other").iterdir())
    workspace = sharing_poses(scratch, "mixed", mixed)
    report("broadcast, other, among the excerpts", workspace, truth, mixed, evidence=SPOTTER, only="broadcast")


def mirrored(data, scratch, seed):
    folder = copied(scratch / "mirrored", *(data / "excerpts/videos").glob("*.txt"))
    for path in (data / "excerpts/videos").glob("*.mp4"):
        flip = ["-vf", "hflip", "-preset", "ultrafast", "-crf", "16", folder / path.name]
        subprocess.run(["ffmpeg", "-v", "fatal", "-n", "-i", path, *flip], stderr=subprocess.DEVNULL)
    report(
        "excerpts, mirrored, --spotter=asl",
        scratch / "w-mirrored",
        data / "excerpts/truth.tsv",
        folder,
        evidence=SPOTTER,
    )


def dictionary(data, scratch, seed):
    """One video for each of 1,000 words, read by an encoder trained on the other 1,000. It follows `spotter`."""
    signs, encoder, workspace = data / "wlasl/dictionary", scratch / "without.npz", scratch / "w-poses-excerpts"
    if not encoder.exists():
        run(TOOLS.with_name("scripts") / "train_spotter.py", data, encoder, "--without", signs, "--epochs", 60)
    evidence, folder = ("--poses", f"--spotter={encoder}", f"--spotter={signs}"), scratch / f"broadcasts-{seed}"
    report(
        "broadcast, untimed, dictionary",
        scratch / "w-poses-broadcast",
        folder / "truth.tsv",
        folder / "untimed",
        evidence=evidence,
    )
    real(data, scratch, seed, ", dictionary", evidence, workspace)
    paths = sorted(signs.iterdir())
    lines = (
        f"{path},{other.stem}"
        for path, other in zip(paths, np.random.default_rng(seed).permutation(paths), strict=True)
    )
    (table := scratch / "shuffled.csv").write_text("\n".join(["file,word", *lines]), encoding="utf-8")
    excerpts, evidence = data / "excerpts", ("--poses", f"--spotter={table}")
    report("excerpts, shuffled dictionary", workspace, excerpts / "truth.tsv", excerpts / "videos", evidence=evidence)


def translated(data, scratch, seed):
    """A real translator's words, as tables and as arrays. `sslsdata.align` gets one video at a time."""
    from sslsdata import align

    for name, minutes in (("short videos", 0), ("50 minutes", 50)):
        folder = made(scratch / f"translated-{minutes}", "make_translated_corpus", data, "--minutes", minutes)
        workspace, truth = scratch / f"w-{folder.name}", Path(f"{folder}.truth.tsv")
        reading = (folder, "--captions", folder / "captions.tsv", "--features", folder, "--feature-stride", 4)
        report(f"translated, {name}", workspace, truth, *reading, baseline="proportional")
        for table in ("spottings", "translations"):
            report(f"translated, {name}, {table}", workspace, truth, evidence=[f"--spottings={folder}.{table}.tsv"])
        texts, arrays = word_similarities(folder)
        for video, array in arrays.items():
            np.savez(copied(scratch / f"scores-{minutes}") / f"{video}.npz", similarity=array)
        report(
            f"translated, {name}, --scores", workspace, truth, evidence=[f"--scores={scratch / f'scores-{minutes}'}"]
        )
        changes = {"": lambda array: array, " times 0.001": lambda array: array / 1000}
        changes[" of noise"] = lambda array: np.random.default_rng([seed, array.size]).normal(size=array.shape)
        for label, change in changes.items():
            pairs = [
                row | {"video": video, "text": text}
                for video, array in arrays.items()
                for row, text in zip(
                    align(texts[video], array.shape[1] * 0.16, similarity=change(array)).to_dict("records"),
                    texts[video],
                    strict=True,
                )
                if row["start"] >= 0
            ]
            print_row(f"translated, {name}, align with similarity{label}", "", pairs, read_table(truth))


def mismatched(data, scratch, seed):
    """The short videos of `translated`, with sentences that the captions omit, or add from other videos."""
    folder, random = made(scratch / "translated-0", "make_translated_corpus", data), np.random.default_rng(seed)
    rows = read_table(Path(f"{folder}.truth.tsv"))
    kept, padded = [row for row in rows if random.random() > 1 / 3], []
    for row in rows:
        padded += [row, row | {"text": f"{random.choice(rows)['text']} Again."}][: 1 + (random.random() < 1 / 4)]
    for name, truth, captions in (("a third omitted", kept, kept), ("a quarter more added", rows, padded)):
        table = write_table(scratch / "mismatched.tsv", untimed(captions))
        reading = (folder, "--captions", table, "--features", folder, "--feature-stride", 4)
        truth, evidence = write_table(scratch / "mismatched.truth.tsv", truth), [f"--spottings={folder}.spottings.tsv"]
        report(
            f"translated, {name}", scratch / "w-mismatched", truth, *reading, baseline="proportional", evidence=evidence
        )


def word_similarities(folder):
    """Each translated word that a sentence holds adds the log of its rarity, over five steps of four frames."""
    texts, holders = defaultdict(list), defaultdict(lambda: defaultdict(list))
    for row in (rows := read_table(folder / "captions.tsv")):
        for word in set(re.findall(r"[a-z']+", row["text"].lower())):
            holders[word][row["video"]].append(len(texts[row["video"]]))
        texts[row["video"]].append(row["text"])
    arrays = {
        video: np.zeros((len(own), len(np.load(folder / f"{video}.npy"))), np.float32) for video, own in texts.items()
    }
    for row in read_table(Path(f"{folder}.spottings.tsv")):
        if sentences := holders[row["word"]][row["video"]]:
            step, count = int(float(row["time"]) * 25 / 4), sum(map(len, holders[row["word"]].values()))
            arrays[row["video"]][sentences, max(step - 2, 0) : step + 3] += np.log(len(rows) / count)
    return texts, arrays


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
        name, evidence = f"untimed, {count} spotted a sentence, {wrong:.0%} wrong", [f"--spottings={table}"]
        report(name, scratch / "w-broadcast", folder / "truth.tsv", folder / "untimed", evidence=evidence)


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
    arguments = (scratch / "w-other-video", data / "excerpts/truth.tsv", data / "excerpts/videos")
    report("excerpts, a drawn figure's checkpoint", *arguments, evidence=[f"--checkpoint={checkpoint}"])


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
        report(
            f"simulated {name}, late cues, trained without labels",
            workspace,
            truth,
            baseline="cues",
            evidence=[f"--checkpoint={workspace}.safetensors"],
        )


def amounts(data, scratch, seed):
    """How much video training without labels needs."""
    for minutes in (15, 30, 60):
        source, videos = simulated(data, scratch, seed, 1, slice(RUNS_IN_TWO_HOURS * minutes // 120))
        workspace = scratch / f"w-amount-{seed}-{minutes}"
        truth = imported(workspace, source, videos, [row for rows in videos for row in untimed(rows)])
        sslsdata(workspace, "train", "--no-labels", "--out", workspace.with_suffix(".safetensors"))
        evidence = [f"--checkpoint={workspace}.safetensors"]
        report(f"simulated, {minutes} minutes, no times", workspace, truth, baseline="proportional", evidence=evidence)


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
        report(f"simulated, wrong captions on {name}", workspace, truth, baseline="proportional", evidence=[checkpoint])


PARTS = {
    part.__name__: part
    for part in (
        *(real, phoenix, cues, broadcasts, spotter, mirrored, dictionary),
        *(translated, mismatched, spottings, other_video, no_labels, amounts, wrong_captions),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)}. The last uses the checkpoint of no_labels.")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    given.scratch.mkdir(parents=True, exist_ok=True)
    print(
        "| corpus | baseline | right, % (mean IoU) | mean confidence | at 0.9 or more | verdicts |\n"
        + "| --- " * 6
        + "|"
    )
    for part in given.parts or PARTS:
        PARTS[part](given.data.resolve(), given.scratch.resolve(), given.seed)
