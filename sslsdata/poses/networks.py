"""The networks of MediaPipe Holistic (Google, Apache-2.0), run with LiteRT on a square region of a picture.

They are read from the package mediapipe 0.10.14, which is never imported: its own runtime takes twice as long.
"""

import math
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sslsdata.errors import UsageError

if TYPE_CHECKING:
    from PIL.Image import Image

MEDIAPIPE_VERSION = "0.10.14"


@dataclass(frozen=True)
class Region:
    """A square, in pixels. `up` is the unit vector that points to its top."""

    centre: np.ndarray
    side: float
    up: np.ndarray

    @classmethod
    def towards(cls, centre: np.ndarray, top: np.ndarray, margin: float) -> "Region":
        """With a `margin` of 1, `top` is the middle of its upper edge."""
        reach = max(math.dist(centre, top), 1e-3)
        return cls(centre, 2 * reach * margin, (top - centre) / reach)

    @property
    def axes(self) -> np.ndarray:
        """Its top edge from left to right, and its left edge downwards."""
        return self.side * np.array([[-self.up[1], self.up[0]], -self.up])

    def raised(self, share: float) -> "Region":
        return Region(self.centre + share * self.side * self.up, self.side, self.up)

    def to_picture(self, shares: np.ndarray) -> np.ndarray:
        return self.centre + (shares - 0.5) @ self.axes


@dataclass(frozen=True)
class Network:
    """It takes a square of `pixels`, with black as `darkest` and white as 1. Only its `outputs` are computed."""

    file: str
    pixels: int
    outputs: tuple[int, ...]
    darkest: float = 0.0

    def __call__(self, picture: "Image", region: Region) -> list[np.ndarray]:
        interpreter, entrance, exits = _load(self)
        values = np.asarray(_cut_out(picture, region, self.pixels)) * np.float32((1 - self.darkest) / 255)
        interpreter.set_tensor(entrance, (values + self.darkest if self.darkest else values)[None])
        interpreter.invoke()
        return [interpreter.get_tensor(each)[0] for each in exits]


PEOPLE = Network("pose_detection/pose_detection", 224, (0, 1), darkest=-1.0)
# Its silhouette, which is left out, would take two fifths of its time.
BODY = Network("pose_landmark/pose_landmark_full", 256, (0, 1, 3))
HAND_REGION = Network("holistic_landmark/hand_recrop", 256, (0,))
HAND = Network("hand_landmark/hand_landmark_full", 224, (0, 1))
FACE = Network("face_landmark/face_landmark", 192, (0, 1))


def require_networks() -> Path:
    """The folder that holds them. Other versions lack them, or could give other points under the same keys."""
    try:
        package = distribution("mediapipe")
    except PackageNotFoundError:
        package = None
    if not package or package.version != MEDIAPIPE_VERSION or not all(map(find_spec, ("ai_edge_litert", "PIL"))):
        raise UsageError(
            f"Finding poses needs LiteRT and the models in mediapipe {MEDIAPIPE_VERSION}. "
            'Under Python 3.11 or 3.12, in the sslsdata folder, run: pip install ".[pose]"'
        )
    return Path(str(package.locate_file("mediapipe/modules")))


def _cut_out(picture: "Image", region: Region, pixels: int) -> "Image":
    """Scaling smoothly and then turning by whole pixels takes half the time of doing both at once."""
    from PIL.Image import Resampling, Transform, new

    reach = np.abs(region.axes).sum(axis=0) / 2
    low, high = np.clip([region.centre - reach, region.centre + reach], 0, picture.size)
    size = np.rint((high - low) * pixels / region.side)
    if not size.all():
        return new("RGB", (pixels, pixels))
    scaled = picture.resize((int(size[0]), int(size[1])), Resampling.BILINEAR, (*low, *high))
    steps = np.column_stack([region.axes.T / pixels, region.to_picture(np.zeros(2)) - low])
    steps *= (size / (high - low))[:, None]
    return scaled.transform((pixels, pixels), Transform.AFFINE, steps.ravel().tolist())


@cache
def _load(network: Network) -> tuple[Any, int, list[int]]:
    model = (require_networks() / f"{network.file}.tflite").read_bytes()
    from ai_edge_litert.interpreter import Interpreter

    # The networks are too small to gain from threads, so each core follows a video of its own.
    interpreter = Interpreter(model_content=_with_only(network.outputs, model), num_threads=1)
    interpreter.allocate_tensors()
    exits = [output["index"] for output in interpreter.get_output_details()]
    return interpreter, interpreter.get_input_details()[0]["index"], exits


def _with_only(outputs: tuple[int, ...], packed: bytes) -> bytes:
    """The model without the operations that these outputs do not need."""
    from ai_edge_litert.schema_py_generated import ModelT
    from flatbuffers import Builder

    model = ModelT.InitFromPackedBuf(packed, 0)
    graph, builder, kept = model.subgraphs[0], Builder(len(packed)), []
    graph.outputs = [graph.outputs[each] for each in outputs]
    needed = set(graph.outputs)
    for operation in reversed(graph.operators):
        if needed.intersection(operation.outputs):
            kept.append(operation)
            needed.update(operation.inputs)
    graph.operators = kept[::-1]
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
