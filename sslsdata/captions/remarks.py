"""Remarks with which annotators disown a cue's times, such as BOBSL's `[NOT SURE WHERE]`."""

import re
from dataclasses import replace

from sslsdata.captions.cues import Cue
from sslsdata.captions.sounds import names_sound

_KNOWN = re.compile(r"\s*(\[\s*(?:not\s+sure|incorrect|inappropriate|no[nt]?[-\s]+sign)[^\[\]]{0,80}\])", re.IGNORECASE)
# Any other stands after a subtitle's words, or is in capitals.
_OTHER = re.compile(r"(?<=\S)\s*(\[[^\W\d][^\[\]]{2,80}\](?=\s*$)|\[[A-Z]+(?:[\s-][A-Z]+)+\])")


def without_remark(cue: Cue, *, labelled: bool, is_subtitle: bool = False) -> Cue:
    """A cue that had one is still a hint, but no label."""
    if "[" not in cue.text:
        return cue
    remark = _KNOWN.search(cue.text) or (_OTHER.search(cue.text) if labelled and is_subtitle else None)
    if not remark or names_sound(remark[1][1:-1]):
        return cue
    cue = replace(cue, text=remark.re.sub("", cue.text).strip())
    if not labelled or cue.problem:
        return cue
    return replace(
        cue, problem=f"its makers marked it {' '.join(remark[1].split())}, so it is no label", is_failure=False
    )
