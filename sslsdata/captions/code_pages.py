"""The code page in which Windows saves each language."""

import re

_LANGUAGES = {
    "cp1250": "bos bs ces cs cze hr hrv hu hun pl pol ro ron rum sk slk slo sl slv sq",
    "cp1251": "be bel bg bul kk ky mk mkd mn ru rus tt uk ukr",
    "cp1253": "el ell gre",
    "cp1254": "az aze tr tur",
    "cp1255": "he heb iw",
    "cp1256": "ar ara fa fas per ur urd",
    "cp1257": "est et lav lit lt lv",
    "cp1258": "vi vie",
    "cp874": "th tha",
    "cp932": "ja jpn",
    "cp949": "ko kor",
    "cp950": "zh-hant zh-hk zh-mo zh-tw",
    "gb18030": "chi zh zho",
}
_CODE_PAGES = {language: page for page, languages in _LANGUAGES.items() for language in languages.split()}


def code_page(language: str | None) -> str:
    """For a tag such as `tr` or `zh_TW`. Any other language gets the Western one."""
    parts = re.split("[-_]", (language or "").lower())
    return _CODE_PAGES.get("-".join(parts[:2])) or _CODE_PAGES.get(parts[0], "cp1252")
