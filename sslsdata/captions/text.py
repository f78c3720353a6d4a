"""Bytes as text."""

import math
import re
from pathlib import Path

import charset_normalizer

from sslsdata.captions.languages import code_page
from sslsdata.captions.notes import note
from sslsdata.errors import BadFileError


def read_text(path: Path, *, encoding: str | None = None, language: str | None = None) -> str:
    """The file's text, with `\\n` line ends: in `encoding`, or else in Unicode or the code page of `language`."""
    try:
        data = path.read_bytes()
        text = data.decode(encoding) if encoding else _unicode_or_page(data, code_page(language), path)
    except OSError as error:
        raise BadFileError(f"{path.name} cannot be read: {error.strerror}") from None
    except ValueError:
        raise BadFileError(
            f"{path.name} is not text in {encoding or f'UTF-8, UTF-16 or {code_page(language)}'}. "
            "Name its encoding with --encoding, such as --encoding cp1251"
        ) from None
    if "\0" in text:
        raise BadFileError(
            f"{path.name} holds NUL characters. It is damaged or not text, or it needs --encoding utf-16-le"
        )
    if encoding and not data.isascii() and _differs_in_utf8(data, text):
        note(f"Read in {encoding} as --encoding says, though valid as UTF-8", path)
    # Files that were joined end to end have a byte-order mark inside.
    return re.sub(r"\r{1,2}\n|\r", "\n", text.replace("\ufeff", "")).rstrip("\x1a")


def _unicode_or_page(data: bytes, page: str, path: Path) -> str:
    allowed = ["utf_8", "utf_16", page]
    matches = charset_normalizer.from_bytes(data, cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False)
    # `best` goes by looks, and takes short UTF-8 such as "ÀÉÎ" for a code page.
    match = min(matches, key=lambda match: not match.encoding.startswith("utf"))
    if not match.encoding.startswith("utf"):
        note(f"Not Unicode, so read in {page} (--language or --encoding chooses another)", path)
    return str(match)


def _differs_in_utf8(data: bytes, text: str) -> bool:
    as_utf8 = data.decode("utf-8-sig", errors="replace")
    return "\ufffd" not in as_utf8 and as_utf8 != text.removeprefix("\ufeff")
