"""The backbones. Each is the module of its name, with these functions:

- `choose(options)` finds and checks the weights, and gives a `Backbone`.
- `features(backbone, clips, view, device, threads)` gives the rows. For pose, `landmarks` gives their source.
- If it has weights, `find_weights(spec)` gives the --weights that can be downloaded for these features, or None.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class BackboneKind:
    """`options` are those of ExtractOptions that not every backbone takes."""

    options: tuple[str, ...] = ()


BACKBONES = {
    "i3d": BackboneKind(("weights", "preprocessing", "mode", "tall", "vocabulary")),
    "dinov2": BackboneKind(("weights", "tall")),
    "pose": BackboneKind(),
    "motion": BackboneKind(),
}
