"""Makes COMMIT.tar.xz: a tiny synthetic corpus, and all that the release at that commit stores about it.

    python -m tests.released.make_archive CHECKOUT_OF_THE_RELEASE COMMIT

An archive is never made again to mend a test, since users cannot make their workspaces again.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

from tests.numbered_videos import write_numbered_video
from tests.toy_signing import WORDS, write_tiny_bert

PLACE = Path("/tmp/sslsdata-example")
FIRST_RELEASE = "3c2db17"
# In the first release, their names put them into train, dev and test.
VIDEOS = ("v1", "v3", "v0")
RECIPE = '[train]\nmodel = "tcn"\nwidth = 4\nlayers = 1\nepochs = 1\ngpus = 0\n'


def main(release, commit):
    def sslsdata(*arguments):
        environment = os.environ | {"PYTHONPATH": str(Path(release).resolve())}
        subprocess.run([sys.executable, "-m", "sslsdata", *arguments], cwd=PLACE, env=environment, check=True)

    PLACE.mkdir()
    times, signs = ["video,start,end,text"], ["video,start,end"]
    for number, name in enumerate(VIDEOS):
        write_numbered_video(PLACE / f"videos/{name}.mp4", 150, first=200 * number)
        for at in range(3):
            times.append(f"{name},{2 * at + 0.2},{2 * at + 1.8},{' '.join(WORDS[6 * number + 2 * at :][:2])}")
            signs.append(f"{name},{2 * at + 0.2},{2 * at + 1}")
    (PLACE / "times.csv").write_text("\n".join(times))
    (PLACE / "signs.csv").write_text("\n".join(signs))
    (PLACE / "recipe.toml").write_text(RECIPE)
    (PLACE / "tagger.toml").write_text("[train]\nwidth = 4\nlayers = 1\n")
    write_tiny_bert(PLACE / "bert")
    (PLACE / "splits.csv").write_text("video,split\nv1,train\nv3,dev\nv0,test\n")
    splits = () if commit == FIRST_RELEASE else ("--splits", "splits.csv")
    sslsdata("build-benchmark", "folder", "videos", "--captions", "times.csv", "--labelled", *splits)
    sslsdata("extract-features", "--backbone", "motion", "--stride", "16")
    sslsdata("embed-captions", "--model", "bert")
    sslsdata("segment-corpus", "--decoder", "proportional")
    moved, rejected = [
        row for row in pq.read_table(PLACE / "work/pairs.parquet").to_pylist() if row["split"] == "test"
    ][:2]
    decisions = [
        {"video": moved["video"], "text": moved["text"], "verdict": "moved", "start": 0.4, "end": 1.6},
        {"video": rejected["video"], "text": rejected["text"], "verdict": "rejected"},
    ]
    (PLACE / "review.json").write_text(json.dumps({"sslsdata": "review", "format_version": 1, "decisions": decisions}))
    sslsdata("import-corrections", "review.json")
    sslsdata("train", "--config", "recipe.toml")
    if commit == FIRST_RELEASE:
        sslsdata("segment-corpus")
    else:
        (PLACE / "withdrawn.txt").write_text("v9\n")
        (PLACE / "spottings.csv").write_text(f"video,time,word\nv1,1.0,{WORDS[0]}\n")
        sslsdata("segment-corpus", "--exclude", "withdrawn.txt", "--spottings", "spottings.csv")
        sslsdata("sample", "2", "--seed", "0")
        shutil.rmtree(PLACE / "work/samples")
    sslsdata("train", "--model", "sign-tagger", "--signs", "signs.csv", "--epochs", "1", "--config", "tagger.toml")
    sslsdata("tokenize-signs", "--examples", "0")
    shutil.rmtree(PLACE / "bert")
    shutil.make_archive(str(Path(__file__).with_name(commit)), "xztar", PLACE)
    shutil.rmtree(PLACE)


if __name__ == "__main__":
    main(*sys.argv[1:])
