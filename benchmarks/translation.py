"""What pairs are worth to `probe-translation`, on SIMULATED features of PHOENIX-2014T.

    python benchmarks/translation.py DATA SCRATCH [PART ...] [--seed N] [--steps N]

DATA holds the folders that docs/data.md lists. SCRATCH keeps the workspaces, so a second run trains nothing.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from accuracy import made, read_table, run, score, sslsdata, write_table

from sslsdata.research.options import TranslatorOptions
from sslsdata.research.paper_tables import compare_long_inputs
from sslsdata.store.workspace import Workspace

CPU_MINUTES = 9
HOUR_FRAMES = 25 * 3600
SHARES = {"test": 0.10, "dev": 0.06}
# Prints the command's peak memory in KiB, after its output.
WITH_PEAK = (
    "import atexit, resource; from sslsdata.cli import main; "
    "atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)); main()"
)


def probe(workspace, given, *arguments):
    """The peak memory is that of training only if the model was not trained before."""
    steps = ("--steps", given.steps) if given.steps else ()
    output = run("-c", WITH_PEAK, "probe-translation", "-w", workspace, "--json", *steps, *arguments)
    document, _, peak = output.strip().rpartition("\n")
    return json.loads(document) | {"peak_mib": int(peak) / 1024}


def row(*cells):
    print(f"| {' | '.join(f'{cell:.1f}' if isinstance(cell, float) else str(cell) for cell in cells)} |", flush=True)


def part_corpus(source, scratch, seed):
    """By date: test, dev, a fifth of the rest with true times, and four fifths as hour-long videos without times."""
    by_date = defaultdict(lambda: defaultdict(list))
    for each in read_table(Path(f"{source}.truth.tsv")):
        by_date[each["video"].split("_")[0] + each["video"].split("_")[1]][each["video"]].append(each)
    dates = np.random.default_rng(seed).permutation(sorted(by_date)).tolist()
    test, dev = (round(share * len(dates)) for share in SHARES.values())
    known = test + dev + (len(dates) - test - dev) // 5
    base, rest = scratch / "fifth", scratch / "rest"
    base.mkdir(exist_ok=True)
    rest.mkdir(exist_ok=True)
    splits, labels = ["video,split"], []
    for at, date in enumerate(dates[:known]):
        for video, rows in by_date[date].items():
            np.save(base / f"{video}.npy", np.load(source / f"{video}.npy"))
            splits.append(f"{video},{'test' if at < test else 'dev' if at < test + dev else 'train'}")
            labels += rows
    (scratch / "splits.csv").write_text("\n".join(splits), encoding="utf-8")
    write_table(scratch / "fifth.tsv", labels)
    hours, truth = defaultdict(list), []
    for video, rows in (entry for date in dates[known:] for entry in by_date[date].items()):
        name = f"hour-{sum(len(each) for own in hours.values() for each in own) // HOUR_FRAMES}"
        seconds = sum(map(len, hours[name])) / 25
        hours[name].append(np.load(source / f"{video}.npy"))
        truth += [
            each | {"video": name} | {edge: round(float(each[edge]) + seconds, 2) for edge in ("start", "end")}
            for each in rows
        ]
    for name, parts in hours.items():
        np.save(rest / f"{name}.npy", np.concatenate(parts))
        lines = (f"{each['text']}\n" for each in truth if each["video"] == name)
        (rest / f"{name}.txt").write_text("".join(lines), encoding="utf-8")
    return base, rest, write_table(scratch / "rest.tsv", truth)


def expansion(data, scratch, given):
    source = made(scratch / "joined", "simulate_phoenix_features", data, "--joined", "--seed", given.seed)
    fifth, rest, truth = part_corpus(source, scratch, given.seed)
    base, blind, ours, true = (scratch / f"w-{name}" for name in ("fifth", "blind", "ours", "true"))
    for workspace, folder, options in (
        (base, fifth, ("--captions", scratch / "fifth.tsv", "--labelled", "--splits", scratch / "splits.csv")),
        (blind, rest, ()),
        (true, rest, ("--captions", truth, "--labelled")),
    ):
        sslsdata(workspace, "build-benchmark", "folder", folder, "--features", folder, *options)
        sslsdata(workspace, "segment-corpus", "--no-clips", "--decoder", "proportional")
    sslsdata(ours, "build-benchmark", "folder", rest, "--features", rest)
    sslsdata(ours, "train", "--no-labels")
    sslsdata(ours, "segment-corpus", "--no-clips")
    row("trained on", "pairs", "added pairs right, %", "BLEU-4", "shuffled", "chrF", "gain in BLEU-4", "CPU minutes")
    gains = {}
    for name, added in (("cut blindly", blind), ("cut by sslsdata", ours), ("at their true times", true)):
        found = probe(base, given, "--add", added)
        if not gains:
            alone = found["without"]
            scores = (alone[key] for key in ("bleu", "shuffled_bleu", "chrf"))
            row("a fifth", alone["train_pairs"], "", *scores, "", alone["cpu_minutes"])
        pairs, gains[added] = pq.read_table(added / "pairs.parquet").to_pylist(), found["gain"]["bleu"]
        right = "" if added == true else score(pairs, read_table(truth))["precision"]
        scores = (found[key] for key in ("bleu", "shuffled_bleu", "chrf"))
        gain = "{bleu:+.1f} ({low:+.1f} to {high:+.1f})".format(**found["gain"])
        row(f"and the rest, {name}", found["train_pairs"], right, *scores, gain, found["cpu_minutes"])
    print(
        f"sslsdata recovers {gains[ours] / gains[true]:.0%} of the gain, on {found['scored_pairs']} test sentences.\n"
    )


def simulated_phoenix(data, scratch, given):
    source, workspace = made(scratch / "clips", "simulate_phoenix_features", data, "--seed", given.seed), scratch / "w"
    sslsdata(workspace, "build-benchmark", "phoenix", data / "phoenix2014t", "--features", source)
    return source, workspace


def tokens(data, scratch, given):
    """PHOENIX's official splits, at the true times. Only the alignments have pauses for a fallback to fill."""
    source, workspace = simulated_phoenix(data, scratch, given)
    sslsdata(workspace, "segment-corpus", "--no-clips", "--decoder", "proportional")
    keys = ("mean_rows", "bleu1", "bleu", "shuffled_bleu", "chrf", "rouge_l", "cpu_minutes", "peak_mib")
    row("reads", *keys)
    row("frames", *map(probe(workspace, given, "--true-times").get, keys))
    if not (workspace / "checkpoints/sign-tagger.safetensors").exists():
        sslsdata(workspace, "train", "--model", "sign-tagger", "--signs", f"{source}.signs.tsv")
    sources = {"tokens, the tagger's": ()} | {
        f"tokens, the alignments', fallback {frames}": ("--tags", f"{source}.signs.tsv", "--fallback-frames", frames)
        for frames in (6, 10, 14)
    }
    for name, options in sources.items():
        sslsdata(workspace, "tokenize-signs", *options, "--examples", 0)
        row(name, *map(probe(workspace, given, "--true-times", "--tokens").get, keys))


def long_inputs(data, scratch, given):
    """Table 7 of `paper-tables`, without the twenty models before it."""
    options = TranslatorOptions(steps=given.steps or TranslatorOptions.steps, cpu_minutes=CPU_MINUTES)
    with Workspace.at(simulated_phoenix(data, scratch, given)[1]).locked() as workspace:
        print("\n".join(compare_long_inputs(workspace, options).lines))


PARTS = {part.__name__: part for part in (expansion, tokens, long_inputs)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int)
    given = parser.parse_args()
    given.scratch.mkdir(parents=True, exist_ok=True)
    for part in given.parts or PARTS:
        PARTS[part](given.data, given.scratch.resolve(), given)
