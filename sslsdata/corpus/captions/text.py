"""Text in and out of files: decoding, language tags, the words that matching compares, and notes on assumptions."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import charset_normalizer

from sslsdata.errors import BadFileError

MAX_TABLE_MEGABYTES = 1000

_taking: ContextVar["Notes"] = ContextVar("notes")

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
# Files name these standards, but hold Windows's extensions of them.
_CODE_PAGES |= {"gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949", "big5": "cp950"}

# No Western text has these, which is what Windows-1252 makes of other scripts, and of Polish, Czech or Turkish.
_GARBLED = re.compile("(?:[À-ÿ][^\0-\x7f]){2}|[a-z][³¹¾¼¥£ðþýì][a-z]")

# Thai, Lao, Burmese, Khmer, kana and Chinese characters are written without spaces.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{UNSPACED}]|[^ {UNSPACED}]+")
# Marks that writers often leave out: accents, and the vowel points of Hebrew and Arabic.
_OPTIONAL_MARK = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670]")


class Notes(list[tuple[str, str]]):
    """Each assumption that was made while reading, with its file."""

    def lines(self) -> tuple[str, ...]:
        files: dict[str, list[str]] = {}
        for assumption, file in dict.fromkeys(self):
            files.setdefault(assumption, []).append(file)
        return tuple(f"{assumption}: {', '.join(names)}" for assumption, names in files.items())


@contextmanager
def taking_notes() -> Iterator[Notes]:
    token = _taking.set(notes := Notes())
    try:
        yield notes
    finally:
        _taking.reset(token)


def note(assumption: str, file: object) -> None:
    _taking.get(Notes()).append((assumption, printable(str(file))))


def printable(text: str) -> str:
    """Bytes of a file name that are not UTF-8 are written as escapes, since Parquet cannot hold them."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


@functools.cache
def standard_tag(tag: str | None) -> str:
    """One spelling for each language: `de-at` for `ger_AT`. Empty where the language is not given."""
    # Korean SAMI files mostly have the country's code in place of the language's.
    language, dash, rest = (tag or "").strip().lower().replace("_", "-").replace("kr-kr", "ko-kr").partition("-")
    if language.isascii() and language.isalpha() and len(language) in (2, 3):
        import langcodes  # It takes a tenth of a second, which most folders can save.

        language = langcodes.Language.get(language).language or ""
    return language and language + dash + rest


def code_page(language: str | None) -> str:
    """For a tag such as `tr` or `zh_TW`. Any other language gets the Western one."""
    parts = standard_tag(language).split("-")
    return _CODE_PAGES.get("-".join(parts[:2])) or _CODE_PAGES.get(parts[0], "cp1252")


def read_bytes(path: Path, megabytes: int = MAX_TABLE_MEGABYTES) -> bytes:
    try:
        if path.stat().st_size > megabytes * 1e6:
            raise BadFileError(f"{path.name} is larger than {megabytes:,} MB, the limit for a file of its kind")
        return path.read_bytes()
    except OSError as error:
        raise BadFileError(f"{path.name} cannot be read: {error.strerror}") from None


def read_text(path: Path, *, encoding: str | None = None, language: str | None = None) -> str:
    """The file's text, with `\\n` line ends: in `encoding`, or else in Unicode or the code page of `language`."""
    page = _declared_page(data := read_bytes(path)) or code_page(language)
    try:
        used = encoding or _encoding(data, page)
        text = data.decode(used).replace("\ufeff", "")  # Joined files have several.
    except (ValueError, LookupError):
        tried = encoding or f"UTF-8, UTF-16 or {page}"
        raise BadFileError(f"{path.name} is not text in {tried}. Name its encoding, as in --encoding cp1251") from None
    if "\0" in text:
        raise BadFileError(f"{path.name} holds NUL characters. It is damaged, or needs --encoding utf-16-le")
    if not encoding and not used.startswith("utf"):
        if page == "cp1252" and standard_tag(language) not in ("is", "fo") and (garbled := _GARBLED.search(text)):
            remedy = "Save it as UTF-8, or give --language or --encoding, as in --encoding cp1251"
            raise BadFileError(f"{path.name} is not Unicode, and in Windows-1252 it reads {garbled[0]!r}. {remedy}")
        note(f"Not Unicode, so read in {page} (--language or --encoding chooses another)", path)
    as_utf8 = data.decode(errors="replace").replace("\ufeff", "") if encoding and not data.isascii() else text
    if as_utf8 != text and "\ufffd" not in as_utf8:
        note(f"Read in {encoding} as --encoding says, though valid as UTF-8", path)
    return re.sub(r"\r{1,2}\n|\r", "\n", text).rstrip("\x1a")


def _encoding(data: bytes, page: str) -> str:
    allowed = ["utf_8", "utf_16", page]
    matches = charset_normalizer.from_bytes(data, cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False)
    # `best` goes by looks, and takes short UTF-8 such as "ÀÉÎ" for a code page.
    return min((match.encoding for match in matches), key=lambda name: not name.startswith("utf"))


def _declared_page(data: bytes) -> str | None:
    """XML may name its encoding, and SAMI its language. Editors keep both when they save as Unicode."""
    top = data[:4000].decode("latin-1").lower() if data.lstrip().startswith(b"<") else ""
    if named := re.search(r"encoding=.((?!iso-8859-1\b)(?:iso|windows|cp|shift|euc|gb|big|koi)[\w-]*)", top):
        return _CODE_PAGES.get(named[1].replace("-", "_"), named[1])
    pages = map(code_page, re.findall(r"\blang ?[:=] ?[\"']?([\w-]+)", top))
    return next((page for page in pages if page != "cp1252"), None)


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


def is_unspaced(character: str) -> bool:
    """Whether this belongs to Chinese or Japanese, which put no space between words. Korean is wide too, but does."""
    return unicodedata.east_asian_width(character) in "WF" and not "가" <= character <= "힣"


def join_lines(lines: Iterable[str]) -> str:
    """One line with single spaces, and none where a line break fell inside Chinese or Japanese text."""
    parts: list[str] = []
    for line in lines:
        if line := " ".join(line.split()):
            spaced = parts and not (is_unspaced(parts[-1][-1]) and is_unspaced(line[0]))
            parts.append(" " + line if spaced else line)
    return "".join(parts)
