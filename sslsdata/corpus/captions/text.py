"""Text in and out of files: decoding, language tags, the words that matching compares, and notes on assumptions."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import charset_normalizer

from sslsdata.errors import BadFileError

MAX_TABLE_MEGABYTES = 1000

_taking: ContextVar["Notes | None"] = ContextVar("notes", default=None)

_LANGUAGES = {
    "cp1250": "bs cs hr hu pl ro sk sl sq sr-latn",
    "cp1251": "be bg kk ky mk mn ru sr tt uk",
    "cp1253": "el",
    "cp1254": "az tr",
    "cp1255": "he",
    "cp1256": "ar fa ur",
    "cp1257": "et lt lv",
    "cp1258": "vi",
    "cp874": "th",
    "cp932": "ja",
    "cp949": "ko",
    "cp950": "zh-hant zh-hk zh-mo zh-tw",
    "gb18030": "zh",
}
_CODE_PAGES = {language: page for page, languages in _LANGUAGES.items() for language in languages.split()}

# Thai, Lao, Burmese, Khmer, kana and Chinese characters are written without spaces.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^ {_UNSPACED}]+")
# Marks that writers often leave out: accents, and the vowel points of Hebrew and Arabic.
_OPTIONAL_MARK = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670]")


class Notes:
    def __init__(self) -> None:
        self._files: dict[str, dict[str, None]] = {}

    def add(self, assumption: str, file: str) -> None:
        self._files.setdefault(assumption, {})[printable(file)] = None

    def entries(self) -> list[tuple[str, str]]:
        return [(assumption, file) for assumption, files in self._files.items() for file in files]

    def lines(self) -> tuple[str, ...]:
        return tuple(f"{assumption}: {', '.join(files)}" for assumption, files in self._files.items())


@contextmanager
def taking_notes() -> Iterator[Notes]:
    token = _taking.set(notes := Notes())
    try:
        yield notes
    finally:
        _taking.reset(token)


def note(assumption: str, file: object) -> None:
    if notes := _taking.get():
        notes.add(assumption, str(file))


def printable(text: str) -> str:
    """Bytes of a file name that are not UTF-8 are written as escapes, since Parquet cannot hold them."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


@functools.cache
def standard_tag(tag: str | None) -> str:
    """One spelling for each language: `de-at` for `ger_AT`. Empty where the language is not given."""
    language, dash, rest = (tag or "").strip().lower().replace("_", "-").partition("-")
    if language.isascii() and language.isalpha() and len(language) in (2, 3):
        import langcodes  # It takes a tenth of a second, which most folders can save.

        language = langcodes.Language.get(language).language or ""
    return language and language + dash + rest


def code_page(language: str | None) -> str:
    """For a tag such as `tr` or `zh_TW`. Any other language gets the Western one."""
    parts = standard_tag(language).split("-")
    return _CODE_PAGES.get("-".join(parts[:2])) or _CODE_PAGES.get(parts[0], "cp1252")


def check_size(name: str, size: int, megabytes: int = MAX_TABLE_MEGABYTES) -> None:
    if size > megabytes * 1e6:
        raise BadFileError(f"{name} is larger than {megabytes:,} MB, the limit for a file of its kind")


def read_text(path: Path, *, encoding: str | None = None, language: str | None = None) -> str:
    """The file's text, with `\\n` line ends: in `encoding`, or else in Unicode or the code page of `language`."""
    try:
        check_size(path.name, path.stat().st_size)
        data = path.read_bytes()
        text = (
            data.decode(encoding)
            if encoding
            else _unicode_or_page(data, _declared_page(data) or code_page(language), path)
        )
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


def _declared_page(data: bytes) -> str | None:
    """XML may name its encoding, and SAMI its language. Editors keep both when they save as Unicode."""
    top = data[:4000].decode("latin-1").lower() if data.lstrip().startswith(b"<") else ""
    if named := re.search(r"encoding=.((?!iso-8859-1\b)(?:iso|windows|cp|shift|euc|gb|big|koi)[\w-]*)", top):
        return named[1]
    pages = map(code_page, re.findall(r"\blang ?[:=] ?[\"']?([\w-]+)", top))
    return next((page for page in pages if page != "cp1252"), None)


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


def words_of(text: str) -> list[str]:
    """The words of a text, in the form in which texts from different sources are compared.

    Case, punctuation and accents are dropped, and traditional Chinese is simplified. Vowel signs, as in Hindi, are
    part of their words. Scripts without spaces give each character.
    """
    letters = "".join(map(_plain_letter, unicodedata.normalize("NFKD", text).casefold()))
    return _WORD.findall(unicodedata.normalize("NFC", letters))


@functools.cache
def _plain_letter(letter: str) -> str:
    category = unicodedata.category(letter)
    if _OPTIONAL_MARK.match(letter) or (category == "Cf" and letter != "\u200b"):
        return ""
    if "\u3400" <= letter <= "\u9fff":
        # Twice, since a simplified character may itself be Taiwan's form of another.
        return _simplifier().convert(_simplifier().convert(letter))
    return letter if category[0] in "LMN" else " "


@functools.cache
def _simplifier() -> Any:
    import opencc

    return opencc.OpenCC("tw2s")
