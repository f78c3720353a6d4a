"""Dates, as yt-dlp writes them and as spreadsheets save them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

from sslsdata.captions.notes import note

_ISO = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)")
_TIME_OF_DAY = re.compile(r"[ T]\d\d?:\d\d.*")
_SPREADSHEET_EPOCH = date(1899, 12, 30)
# Each has its separators as spaces.
_FORMS = (
    "%Y %m %d",
    *(f"{day} {year}" for day in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d") for year in ("%Y", "%y")),
)


def iso_dates(column: Iterable[str], source: object) -> dict[str, str]:
    """Each cell as 2020-03-04. The column's other cells say what 3/4/2020 means. If none does, it stays as written."""
    readings = {cell: _readings(cell) for cell in set(column) if cell}
    settled = {form for found in readings.values() if len(found) == 1 for form in found}
    dates = {}
    for cell, found in readings.items():
        meant = {found[form] for form in found.keys() & settled or found}
        if len(meant) > 1:
            note("Dates stay as written, since day and month cannot be told apart (write 2020-03-04)", source)
        dates[cell] = meant.pop() if len(meant) == 1 else cell
    return dates


def _readings(cell: str) -> dict[str, str]:
    """By form."""
    day, found = _TIME_OF_DAY.sub("", cell), {}
    if iso := _ISO.fullmatch(day):
        return {"iso": "-".join(iso.groups())}
    if re.fullmatch(r"[0-9]{5}", day):
        return {"serial": (_SPREADSHEET_EPOCH + timedelta(int(day))).isoformat()}
    # No one writes the month's number first with dots.
    for form in (form for form in _FORMS if not (form.startswith("%m") and "." in day)):
        with suppress(ValueError):
            found[form] = datetime.strptime(re.sub(r"[-/., ]+", " ", day), form).date().isoformat()
    return found
