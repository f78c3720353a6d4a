"""Goes through a user's folders. A folder of numbered images stands for a video at 25 fps."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import av

from sslsdata.errors import BadFileError

OUTPUT_MARKERS = ("workspace.json", ".sslsdata-export")
_CLUTTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
_DECODERS = {".png": "png", ".jpg": "mjpeg", ".jpeg": "mjpeg"}

Entry = os.DirEntry[str]


def walk(
    top: Path,
    *,
    enter: Callable[[Entry], bool] = lambda folder: True,
    scan: Callable[[Path], Iterable[Entry]] = os.scandir,
    on_error: Callable[[Path, OSError], None] = lambda folder, error: None,
) -> Iterator[Entry]:
    """The files and folders below `top`, nearest first, without hidden ones and this tool's outputs.

    Links are followed last, so that a folder keeps its own name, and none leads above `top` or into a folder twice.
    """
    seen = set(top.resolve().parents)
    if (top / OUTPUT_MARKERS[0]).exists():
        seen.add(top.resolve() / "clips")
    waiting, links = deque([top]), deque[Path]()
    while waiting or links:
        folder = (waiting or links).popleft()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(scan(folder), key=lambda entry: entry.name)
        except OSError as error:
            on_error(folder, error)
            continue
        if folder != top and any(entry.name in OUTPUT_MARKERS for entry in entries):
            continue
        for entry in entries:
            if not entry.name.startswith((".", "~$")) and entry.name not in _CLUTTER:
                if is_folder(entry) and enter(entry):
                    (links if entry.is_symlink() else waiting).append(Path(entry))
                yield entry


def is_folder(entry: Entry) -> bool:
    """False for a link that cannot be followed, which is then reported when it is read as a file."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


def list_images(folder: Path) -> list[Path]:
    """The images in order. A gap in their numbers would shift all that follows, so it is refused."""
    paths = [path for path in folder.iterdir() if path.suffix.lower() in _DECODERS and path.name[0] != "."]
    numbered = sorted(([*map(int, runs)], path) for path in paths if (runs := re.findall(r"\d+", path.stem)))
    if not numbered:
        raise BadFileError("the folder holds no numbered PNG or JPEG images")
    # A name may hold other numbers too, such as a date. The one that changes is the counter.
    first, last = numbered[0][0], numbered[-1][0]
    place = next((place for place, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first) - 1)
    if len(numbered) > 1 and first[place] > 1:
        raise BadFileError(f"images are missing before {numbered[0][1].name}: numbers start at 0 or 1")
    for (before, earlier), (after, later) in pairwise(numbered):
        if len(before) != len(after) or before[place] == after[place]:
            raise BadFileError(f"the images {earlier.name} and {later.name} are not one numbered sequence")
        if after[place] != before[place] + 1:
            raise BadFileError(f"an image is missing between {earlier.name} and {later.name}")
    return [path for _, path in numbered]


def decode_image(path: Path) -> av.VideoFrame:
    decoder = av.CodecContext.create(_DECODERS[path.suffix.lower()], "r")
    decoder.thread_count = 1
    decoder.options = {"err_detect": "explode"}
    assert isinstance(decoder, av.VideoCodecContext)
    try:
        frames = decoder.decode(av.Packet(path.read_bytes()))
    except (OSError, av.FFmpegError) as error:
        raise BadFileError(f"the image {path.name} is unreadable: {error.strerror}") from error
    if not frames:
        raise BadFileError(f"the image {path.name} is empty")
    return frames[0]
