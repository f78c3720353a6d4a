"""The `--size` of clips and pictures."""

import re

from sslsdata.errors import UsageError

MAX_SIDE_PIXELS = 8192

# A width and a height, or the shorter side of a picture that keeps its shape.
PictureSize = tuple[int, int] | int


def parse_size(text: str) -> PictureSize:
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[x×X*,:]\s*([0-9]{1,9})\s*)?", text)
    sides = [int(side) for side in match.groups() if side] if match else [0]
    if not all(2 <= side <= MAX_SIDE_PIXELS for side in sides):
        raise UsageError(
            f"The size {text!r} is not WIDTHxHEIGHT, such as 224x224, nor a shorter side, such as 256. "
            f"A side has 2 to {MAX_SIDE_PIXELS} pixels."
        )
    return (sides[0], sides[1]) if len(sides) == 2 else sides[0]


def check_size(text: str | None, *, no_clips: bool, must_be_even: bool = True) -> None:
    if text is None:
        return
    if no_clips:
        raise UsageError("--size is the size of the clips, so it cannot go with --no-clips.")
    sides = size if isinstance(size := parse_size(text), tuple) else (size,)
    if must_be_even and any(side % 2 for side in sides):
        raise UsageError(f"--size is {text}, but the sides of a clip must be even.")


def scaled_size(size: PictureSize | None, width: int, height: int) -> tuple[int, int]:
    if isinstance(size, int):
        scale = size / min(width, height)
        return round(width * scale), round(height * scale)
    return size or (width, height)
