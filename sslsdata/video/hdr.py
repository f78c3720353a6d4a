"""Tone mapping: a table from the colours of HDR video (ITU-R BT.2100) to those of ordinary video (BT.709).

FFmpeg's scaler can do this too, but takes seconds to set up, which every clip would pay.
"""

from functools import cache

import numpy as np

# FFmpeg's numbers for the two transfer curves.
PQ, HLG = 16, 18

_POINTS = 33
# White paper in the scene, by ITU-R BT.2408. Light above the knee is squeezed, so that highlights keep some detail.
_WHITE_NITS = 203
_KNEE = 0.7
_DISPLAY_GAMMA = 2.4
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593])
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


@cache
def tone_map_cube(transfer: int, *, is_bt2020: bool) -> str:
    """The text of a .cube file, in which red changes fastest."""
    signal = np.indices((_POINTS,) * 3).reshape(3, -1).T[:, ::-1] / (_POINTS - 1)
    light = (_pq_nits(signal) if transfer == PQ else _hlg_nits(signal)) / _WHITE_NITS
    if is_bt2020:
        light = np.maximum(light @ _BT2020_TO_BT709.T, 0)
    # One factor for the three channels keeps the hue.
    peak = np.maximum(light.max(axis=1, keepdims=True), _KNEE)
    light *= (1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak
    rows = (light ** (1 / _DISPLAY_GAMMA)).tolist()
    return f"LUT_3D_SIZE {_POINTS}\n" + "".join(f"{red:.4f} {green:.4f} {blue:.4f}\n" for red, green, blue in rows)


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    power = signal ** (1 / 78.84375)
    return 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _hlg_nits(signal: np.ndarray) -> np.ndarray:
    """On the reference display of 1,000 nits."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * (scene @ _BT2020_LUMINANCE)[:, None] ** 0.2 * scene
