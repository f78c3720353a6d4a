"""The input that each network wants. A wrong one raises no error, so it is tied to the weights."""

import random
from dataclasses import dataclass, replace
from typing import Self

RESIZED_PIXELS = 256
CROP_PIXELS = 224
# In a FeatureSpec, this follows the name of a preprocessing that sees tall pictures whole.
WHOLE = "+whole"


@dataclass(frozen=True)
class Preprocessing:
    """Resize to 256, crop 224, and map each channel's 0..1 to `(value - mean) / deviation`.

    With `keeps_shape` the shorter side becomes 256, and otherwise both sides do. With `fits_tall`, a picture that is
    taller than wide gets the height of the crop, between black bars if it keeps its shape.
    """

    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]
    keeps_shape: bool
    is_bgr: bool = False
    interpolation: str = "bilinear"
    fits_tall: bool = False

    def resized(self, width: int, height: int) -> tuple[int, int]:
        if self.fits_tall and height > width:
            return max(1, round(CROP_PIXELS * width / height)) if self.keeps_shape else CROP_PIXELS, CROP_PIXELS
        if not self.keeps_shape:
            return RESIZED_PIXELS, RESIZED_PIXELS
        scale = RESIZED_PIXELS / min(width, height)
        return round(width * scale), round(height * scale)

    def decoded(self, width: int, height: int) -> tuple[int, int]:
        """The size to ask of the decoder. It shrinks large pictures by a whole factor, to keep transfers small."""
        resized_width, resized_height = self.resized(width, height)
        return width // max(1, width // resized_width), height // max(1, height // resized_height)


_HALF, _ONE = (0.5, 0.5, 0.5), (1.0, 1.0, 1.0)
I3D_PREPROCESSING = {
    "kinetics": Preprocessing(_HALF, _HALF, keeps_shape=True),
    "bsl1k": Preprocessing(_HALF, _ONE, keeps_shape=False),
    "bsl5k": Preprocessing(_HALF, _ONE, keeps_shape=False),
    "wlasl": Preprocessing(_HALF, _HALF, keeps_shape=False, is_bgr=True),
}
_BY_NAME = I3D_PREPROCESSING | {
    "imagenet": Preprocessing((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), keeps_shape=True, interpolation="bicubic")
}


def name_in_spec(name: str, tall: str | None) -> str:
    """One that stretches pictures loses no more of a tall one than of others, so by default it stays as it is."""
    return name + WHOLE * (tall == "whole" if tall else _BY_NAME[name].keeps_shape)


def preprocessing_of(name: str) -> Preprocessing:
    return replace(_BY_NAME[name.removesuffix(WHOLE)], fits_tall=name.endswith(WHOLE))


@dataclass(frozen=True)
class View:
    """One way to look at a whole piece. The crop moves by -1 to 1 of its margin, so the signer stays in it."""

    right: float = 0
    down: float = 0
    flipped: bool = False

    @classmethod
    def random(cls, seed: str) -> Self:
        dice = random.Random(seed)
        return cls(dice.uniform(-1, 1), dice.uniform(-1, 1), dice.random() < 0.5)

    def crop(self, width: int, height: int, *, pixels: int, margin: int) -> tuple[slice, slice]:
        """The rows and the columns of a square near the picture's centre."""
        top = (height - pixels) // 2 + round(self.down * min(margin, (height - pixels) // 2))
        left = (width - pixels) // 2 + round(self.right * margin)
        return slice(top, top + pixels), slice(left, left + pixels)


PLAIN = View()
