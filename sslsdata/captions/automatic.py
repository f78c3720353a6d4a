"""Tells the captions that speech recognition made from those that people wrote."""

import re
from pathlib import Path

_NAME = re.compile(r"[._-](?:auto|asr|orig)(?:\.\w+)*\.\w+$|\.a\.[a-z]{2,3}\.\w+$", re.IGNORECASE)
_TIMES = re.compile(rb"(\d\d)[.,](\d{3}) --> [\d:]+(\d\d)[.,](\d{3})")
_TIMED_WORD = re.compile(rb"\d><c>[ \x80-\xff]")
_SAMPLE_BYTES = 16_000


def is_automatic(path: Path) -> bool:
    """By the name, or by YouTube's marks: a time for each word, or cues of 10 ms, which outlive conversion to SRT.

    Roll-up captions from television have neither: their times fall inside words, and their short cues last longer.
    """
    if path.suffix.lower() not in (".srt", ".vtt", ".ass"):
        return False
    if path.name.count(".") > 1 and _NAME.search(path.name[path.name.index(".") :]):
        return True
    try:
        with path.open("rb") as file:
            sample = file.read(_SAMPLE_BYTES).replace(b"\0", b"")
    except OSError:  # The reader names the cause.
        return False
    lengths = [(int(times[2] + times[3]) - int(times[0] + times[1])) % 60_000 for times in _TIMES.findall(sample)]
    return 2 * len(_TIMED_WORD.findall(sample)) > sample.count(b"><c>") or 4 * lengths.count(10) > len(lengths)
