"""Runs the tutorial's commands on 19 seconds of real signing. The test stands in for yt-dlp and for the reviewer."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from sslsdata.errors import UsageError
from sslsdata.features.pose_finder import require_networks
from tests.review.decisions import decision, review_file
from tests.running import rows, sslsdata

PAGE = Path(__file__).parents[1] / "docs/tutorial.md"
EXCERPT = "_93xgBE3NgA.1"


def download(excerpts):
    (folder := Path("downloads")).mkdir()
    shutil.copyfile(excerpts / f"videos/{EXCERPT}.mp4", folder / "Rice [abcDEF12345].mp4")
    shutil.copyfile(excerpts / f"speech-timed/{EXCERPT}.vtt", folder / "Rice [abcDEF12345].en-US.vtt")
    info = {"id": "abcDEF12345", "extractor": "youtube", "webpage_url": "https://www.youtube.com/watch?v=abcDEF12345"}
    (folder / "Rice [abcDEF12345].info.json").write_text(json.dumps(info), encoding="utf-8")


def read_tsv(path, **format):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", **format))


def test_the_tutorial_leads_to_a_training_set_with_a_measured_accuracy(shared, tmp_path, monkeypatch):
    try:
        require_networks()
    except UsageError as error:
        pytest.skip(str(error))
    excerpts, said = shared / "data/excerpts", {}
    truth = {
        row["text"]: {"start": float(row["start"]), "end": float(row["end"])}
        for row in read_tsv(excerpts / "truth.tsv", quoting=csv.QUOTE_NONE)
        if row["video"] == EXCERPT
    }
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        if language == "python":
            exec(code, {})
        elif code.startswith("yt-dlp"):
            download(excerpts)
        else:
            for _, command, *words in map(shlex.split, code.splitlines()):
                said[command] = sslsdata(command, *words)
        if code.startswith("sslsdata sample"):
            Path("returned").mkdir()
            review_file(Path("returned/a.json"), *(decision(pair, **truth[pair["text"]]) for pair in rows("work")))

    assert "Cues confirmed" in said["segment-corpus"]
    assert "95% interval" in said["evaluate"]
    assert "- Accuracy: " in Path("training-set/README.md").read_text(encoding="utf-8")
    exported = [row for table in Path("training-set").glob("*.tsv") for row in read_tsv(table)]
    assert sorted(row["output"] for row in exported) == sorted(truth)
    assert all(Path(row["signal"]).is_file() and "__ase__" in row["encoder_prompt"] for row in exported)
