"""The video and the weights that the I3D benchmarks run on."""

import argparse
import runpy
from pathlib import Path
from types import SimpleNamespace

import torch
from i3d_plain import plain_i3d

from sslsdata.features.backbone import choose_backbone
from sslsdata.features.device import open_device
from sslsdata.features.i3d import window_features
from sslsdata.features.options import ExtractOptions
from sslsdata.features.preprocessing import I3D_PREPROCESSING, PLAIN
from sslsdata.records import Clip, File, Span, clips_within
from sslsdata.video.timeline import probe

REFERENCE = Path(__file__).resolve().parents[1] / "tools/i3d_reference.py"


def parser_with_inputs(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--videos", type=Path, required=True, help="a folder of .mp4 files")
    parser.add_argument("--weights", type=Path, help="an I3D checkpoint (default: the seeded reference weights)")
    return parser


def weights_file(arguments, scratch):
    if arguments.weights:
        return arguments.weights
    path = Path(scratch, "i3d.pt")
    torch.save(runpy.run_path(REFERENCE)["state_dict"](), path)
    return path


def first_frames(folder, frames):
    """The folder's videos, played one after another for so many frames."""
    clips = [Clip(path.stem, Span(0, probe(path).frames), File(path, "")) for path in sorted(folder.glob("*.mp4"))]
    if sum(clip.span.length for clip in clips) < frames:
        raise SystemExit(f"{folder} holds fewer than {frames} frames of .mp4 video")
    return tuple(clips_within(tuple(clips), Span(0, frames)))


def tuned(weights, mode, stride):
    return choose_backbone(
        ExtractOptions(backbone="i3d", weights=str(weights), preprocessing="kinetics", mode=mode, stride=stride)
    )


def plain_windows(tensors, clips, *, stride, device, threads, at_once=1):
    """The baseline, in float32. It gets its pictures as the tuned network does, so only the networks differ."""
    network = SimpleNamespace(whole=lambda windows: plain_i3d(tensors, windows.float()))
    blocks = open_device(device, threads).pictures(clips, I3D_PREPROCESSING["kinetics"], PLAIN)
    frames = sum(clip.span.length for clip in clips)
    return window_features(network, blocks, frames=frames, stride=stride, at_once=at_once)
