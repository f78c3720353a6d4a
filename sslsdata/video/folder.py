"""A folder of numbered pictures, which stands for a video at 25 fps."""

import re
from itertools import pairwise
from pathlib import Path

import av

from sslsdata.errors import BadFileError

_DECODERS = {".png": "png", ".jpg": "mjpeg", ".jpeg": "mjpeg"}


def list_pictures(folder: Path) -> list[Path]:
    """The pictures in order. A gap in their numbers would shift all that follows, so it is refused."""
    try:
        paths = [path for path in folder.iterdir() if path.suffix.lower() in _DECODERS and path.name[0] != "."]
    except OSError as error:
        raise BadFileError(f"the folder of pictures is unreadable: {error.strerror}") from error
    numbered = sorted(([int(run) for run in re.findall(r"\d+", path.stem)], path) for path in paths)
    numbered = [(numbers, path) for numbers, path in numbered if numbers]
    if not numbered:
        raise BadFileError("the folder holds no numbered PNG or JPEG pictures")
    # A name may hold other numbers too, such as a date. The one that changes is the counter.
    first, last = numbered[0][0], numbered[-1][0]
    place = next((place for place, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first) - 1)
    if len(numbered) > 1 and first[place] > 1:
        raise BadFileError(f"pictures are missing before {numbered[0][1].name}: numbers start at 0 or 1")
    for (before, earlier), (after, later) in pairwise(numbered):
        if len(before) != len(after) or before[place] == after[place]:
            raise BadFileError(f"the pictures {earlier.name} and {later.name} are not one numbered sequence")
        if after[place] != before[place] + 1:
            raise BadFileError(f"a picture is missing between {earlier.name} and {later.name}")
    return [path for _, path in numbered]


def decode_picture_file(path: Path) -> av.VideoFrame:
    decoder = av.CodecContext.create(_DECODERS[path.suffix.lower()], "r")
    decoder.thread_count = 1
    decoder.options = {"err_detect": "explode"}
    assert isinstance(decoder, av.VideoCodecContext)
    try:
        frames = decoder.decode(av.Packet(path.read_bytes()))
    except (OSError, av.FFmpegError) as error:
        raise BadFileError(f"the picture {path.name} is unreadable: {error.strerror}") from error
    if not frames:
        raise BadFileError(f"the picture {path.name} is empty")
    return frames[0]
