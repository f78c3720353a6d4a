"""WebVTT: `VIDEO.vtt`."""

import html
import re

from sslsdata.exports.contents import Contents
from sslsdata.exports.formats.cues import write_cues

# WebVTT allows these, but many players take them for SubStation's commands or for a cue's times.
_MISREAD = re.compile(r"[{\\]|(?<=\d):(?=\d\d[.,]\d)")


def write(contents: Contents) -> None:
    write_cues(contents, "vtt", _escape)


def _escape(text: str) -> str:
    return _MISREAD.sub(lambda match: f"&#{ord(match[0])};", html.escape(text, quote=False))
