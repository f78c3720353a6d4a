"""yt-dlp's `NAME.info.json`."""

import json
from pathlib import Path

import msgspec

from sslsdata.captions.memory import remembered
from sslsdata.captions.text import read_text
from sslsdata.errors import BadFileError


class DownloadInfo(msgspec.Struct):
    kind: str | None = msgspec.field(default=None, name="_type")
    id: str | int | None = None
    extractor: str | None = None
    webpage_url: str | None = None
    channel: str | None = None
    channel_id: str | int | None = None
    uploader: str | None = None
    uploader_id: str | int | None = None
    upload_date: str | int | None = None
    license: str | None = None


@remembered(DownloadInfo)
def read_download_info(path: Path) -> DownloadInfo:
    """The few fields that matter, of a file that lists every format and caption language."""
    try:
        # Python's reader, since its writer allows NaN and Infinity.
        return msgspec.convert(json.loads(read_text(path)), DownloadInfo)
    except (ValueError, msgspec.ValidationError) as error:
        raise BadFileError(f"{path.name} is not as yt-dlp writes it: {error}") from None
