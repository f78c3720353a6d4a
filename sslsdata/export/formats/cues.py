"""A subtitle file for each video, with a cue for each pair."""

from collections.abc import Callable

import pysubs2

from sslsdata.export.contents import Contents, file_for_video, storable


def write_cues(contents: Contents, kind: str, escape: Callable[[str], str]) -> None:
    for video, items in contents.by_video():
        subtitles = pysubs2.SSAFile()
        for pair in (item.pair for item in items):
            # A blank line would end the cue.
            text = escape(" ".join(storable(pair.text).splitlines()))
            subtitles.append(pysubs2.SSAEvent(round(pair.start * 1000), round(pair.end * 1000), text=text))
        subtitles.save(str(file_for_video(contents.folder, video, f".{kind}")), format_=kind, keep_ssa_tags=True)
