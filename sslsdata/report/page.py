"""Puts the template, styles, scripts and data together."""

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from string import Template

from sslsdata.corrections.transcripts import NEIGHBOURS
from sslsdata.records import FRAMES_PER_SECOND
from sslsdata.segmentation.metrics import SURE

# Browsers load no modules from file://, so these are joined into one script, in this order.
_SCRIPTS = (
    *("dom", "corpus", "spans", "decisions", "list", "timeline", "media", "player", "dragging"),
    *("charts", "verdicts", "trust", "overview", "videos", "rejected", "signs"),
    *("queue", "review", "keys", "saving", "main"),
)
_STYLES = ("base", "overview", "review", "signs")


def render_page(data: Mapping[str, object]) -> str:
    """Users' text reaches the page only as JSON, which the scripts only ever show as text."""
    script = "\n".join(['"use strict";', *(_read(f"scripts/{name}.js") for name in _SCRIPTS)])
    style = "\n".join(_read(f"styles/{name}.css") for name in _STYLES)
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "media-src 'self' file:; img-src 'self' file: data:; base-uri 'none'; form-action 'none'"
    )
    constants = {"rate": FRAMES_PER_SECOND, "sure": SURE, "neighbours": NEIGHBOURS}
    # Without "<", no text can end the element that holds it.
    encoded = json.dumps({**constants, **data}, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    encoded = encoded.replace("<", "\\u003c")
    return Template(_read("page.html")).substitute(policy=policy, style=style, script=script, data=encoded)


def _read(name: str) -> str:
    return files("sslsdata.report").joinpath(name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
