"""The choices that fix a network's shape. They can be read and checked without torch."""

from dataclasses import dataclass

MODELS = ("signbd", "tcn", "ms-tcn", "ms-tcn++", "asformer-mlp", "asformer-conv", "fact", "diffact")
# The layers of each stack, as the authors of each model set them.
LAYERS = dict.fromkeys(MODELS, 10) | {"signbd": 12, "tcn": 5}
FEED_FORWARDS = ("dual", "dilated", "mlp")


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """A step is `stride` frames. `text_dimensions` is 0 for a network that reads no text."""

    model: str
    feature_dimensions: int
    text_dimensions: int
    stride: int
    width: int
    layers: int
    feed_forward: str
    dropout: float
    edge_head: bool
    match_head: bool

    @property
    def attends_to_text(self) -> bool:
        return self.model == "signbd" and self.text_dimensions > 0
