"""A subtitle file for each video, with a cue for each pair."""

from collections.abc import Callable

import pysubs2

from sslsdata.exports.contents import Contents, file_for_video, storable


def write_cues(contents: Contents, kind: str, escape: Callable[[str], str]) -> None:
    for video, items in contents.by_video():
        subtitles = pysubs2.SSAFile()
        # Players count from the start of the file, and pairs from its first picture.
        clip = items[0].piece.clips[0]
        delay = clip.video.picture_start if clip.video and clip.name == video else 0
        for pair in (item.pair for item in items):
            # A blank line would end the cue.
            text = escape(" ".join(storable(pair.text).splitlines()))
            start, end = (round((seconds + delay) * 1000) for seconds in (pair.start, pair.end))
            subtitles.append(pysubs2.SSAEvent(start, end, text=text))
        subtitles.save(str(file_for_video(contents.folder, video, f".{kind}")), format_=kind, keep_ssa_tags=True)
