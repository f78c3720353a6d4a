"""`VIDEO.vtt` and `VIDEO.srt`, with a cue for each pair."""

import html
import re
from collections.abc import Callable

import pysubs2

from sslsdata.exports.contents import Contents, file_for_video, storable

# WebVTT allows these, but many players take them for SubStation's commands or for a cue's times.
_MISREAD = re.compile(r"[{\\]|(?<=\d):(?=\d\d[.,]\d)")
# The place inside an arrow, a tag, an entity, a SubStation command or a cue's time.
_INSIDE_MARKUP = re.compile(
    r"(?<=--)(?=>)|(?<=<)(?=/? *[A-Za-z])|(?<=&)(?=#?\w+;)|(?<=\{)(?=\\|/?[ibu]\})|(?<=\\)(?=[Nnh])"
    r"|(?<=\d:)(?=\d\d?[.,]\d)"
)


def write_vtt(contents: Contents) -> None:
    _write(contents, "vtt", lambda text: _MISREAD.sub(lambda at: f"&#{ord(at[0])};", html.escape(text, quote=False)))


def write_srt(contents: Contents) -> None:
    """SubRip has no escapes, so a space of no width breaks up text that would be read as markup."""
    _write(contents, "srt", lambda text: _INSIDE_MARKUP.sub("\N{ZERO WIDTH SPACE}", text))


def _write(contents: Contents, kind: str, escape: Callable[[str], str]) -> None:
    for video, items in contents.by_video():
        subtitles = pysubs2.SSAFile()
        # Players count from the start of the file, and pairs from its first frame.
        clip = items[0].piece.clips[0]
        delay = clip.video.picture_start if clip.video and clip.name == video else 0
        for pair in (item.pair for item in items):
            # A blank line would end the cue.
            text = escape(" ".join(storable(pair.text).splitlines()))
            start, end = (round((seconds + delay) * 1000) for seconds in (pair.start, pair.end))
            subtitles.append(pysubs2.SSAEvent(start, end, text=text))
        subtitles.save(str(file_for_video(contents.folder, video, f".{kind}")), format_=kind, keep_ssa_tags=True)
