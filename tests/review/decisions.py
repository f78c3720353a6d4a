"""A tiny cut corpus, and decisions about it."""

import json

from tests.running import add_video, cut, rows, sslsdata

TALK = ["Hello there.", "Yes.", "It rains today.", "Take a coat.", "Yes.", "Goodbye now."]


def cut_talk(folder, *options):
    """`folder/videos/talk.mp4` lasts 12 s. Gives the workspace."""
    add_video(folder / "videos", "talk", TALK, frames=300)
    cut(folder / "videos", folder / "work", *options)
    return folder / "work"


def decision(pair, verdict="moved", **changes):
    return {name: pair[name] for name in ("id", "video", "text", "start", "end")} | {"verdict": verdict} | changes


def review_file(path, *decisions):
    path.write_text(json.dumps({"sslsdata": "review", "format_version": 1, "decisions": decisions}), encoding="utf-8")
    return path


def take_in(workspace, *arguments, status=0):
    return sslsdata("import-corrections", *arguments, "-w", workspace, "--workers", 1, "--gpus", 0, status=status)


def fixed(workspace):
    """The corrected pairs' times, by their index."""
    return {pair["index"]: (pair["start"], pair["end"]) for pair in rows(workspace) if pair["corrected"]}
