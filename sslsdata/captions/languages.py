"""Language tags, and the code page in which Windows saves each language."""

import functools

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
