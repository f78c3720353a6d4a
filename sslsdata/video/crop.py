"""Where the signer is: named by the user, or found from motion."""

from sslsdata.errors import UsageError
from sslsdata.records import Box

_EXAMPLE = "0.7,0.5,0.3,0.5 is the lower right corner"
_ROUNDING = 0.011


def parse_box(text: str) -> Box:
    """Read `X,Y,W,H`, in fractions of the upright picture from its top left corner."""
    try:
        x, y, width, height = map(float, text.strip().strip("()[]").split(","))
    except ValueError:
        raise UsageError(f"the crop {text!r} is neither 'auto' nor four numbers X,Y,W,H; {_EXAMPLE}") from None
    if max(x, y, width, height) > 1:
        raise UsageError(f"the crop {text!r} must be fractions of the picture from 0 to 1, not pixels; {_EXAMPLE}")
    if not (0 <= x < 1 and 0 <= y < 1 and width > 0 and height > 0):
        raise UsageError(f"the crop {text!r} must start inside the picture and have a width and a height; {_EXAMPLE}")
    if max(x + width, y + height) > 1 + _ROUNDING:
        raise UsageError(f"the crop {text!r} reaches outside the picture: X+W and Y+H are at most 1; {_EXAMPLE}")
    return Box(x, y, width if x + width <= 1 else 1 - x, height if y + height <= 1 else 1 - y)
