"""Runs the command line as a user would, on tiny corpora."""

import json
from pathlib import Path

import pyarrow.parquet as pq
from click.testing import CliRunner

from sslsdata.cli import main
from tests.numbered_videos import write_numbered_video

SENTENCES = ["Good morning.", "It will rain in the north today.", "Take care."]


def sslsdata(*arguments, status=0):
    """The command's output. An unexpected error fails the test, whatever status was expected."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert "The traceback" not in result.output, result.output
    return result.output


def cut(videos, workspace, *options, status=0):
    return sslsdata("segment-corpus", *filter(None, [videos]), "-w", workspace, "--workers", 1, *options, status=status)


def evaluation(workspace, *options):
    return json.loads(sslsdata("evaluate", "-w", workspace, "--json", *options))


def rows(workspace, table="pairs"):
    return pq.read_table(Path(workspace) / f"{table}.parquet").to_pylist()


def add_video(folder, name, sentences=SENTENCES, *, frames=150, first=0):
    """A numbered video with a .txt beside it."""
    path = write_numbered_video(Path(folder) / f"{name}.mp4", frames, first=first)
    if sentences is not None:
        write_lines(folder, name, sentences)
    return path


def write_splits(folder, splits):
    """A table for --splits, from the split of each video."""
    path = Path(folder) / "splits.csv"
    path.write_text(
        "video,split\n" + "".join(f"{video},{split}\n" for video, split in splits.items()), encoding="utf-8"
    )
    return path


def write_lines(folder, name, sentences):
    (Path(folder) / f"{name}.txt").write_text("".join(f"{line}\n" for line in sentences), encoding="utf-8")
