"""Make small, awkward videos whose every frame shows its own index.

    python tools/make_awkward_videos.py OUT [--long]

Needs numpy and an `ffmpeg` with libx264, libvpx-vp9 and libsvtav1.
The top third of a frame is 14 bars (white guard, 12 bits, white guard), the bottom third
is their inverse and the middle is moving texture, so that codecs use P- and B-frames.
`read_counter` recovers the index after lossy coding, resizing or quarter turns.
OUT/truth.json lists, per file, the counters that a player shows, in order.
"""

import argparse
import json
import subprocess
from collections.abc import Iterable
from pathlib import Path

import numpy as np

BITS = 12
BARS = BITS + 2
N = 150
X264 = "-c:v libx264 -preset veryfast -crf 20 -g 50 -bf 3 -sc_threshold 0 -pix_fmt yuv420p"
_TEXTURE = np.random.default_rng(0).integers(0, 256, (32, 64, 3), dtype=np.uint8)


def draw(index: int, width: int, height: int) -> np.ndarray:
    bits = np.array([1, *((index >> b) & 1 for b in range(BITS)), 1], np.uint8) * 255
    row = bits[np.arange(width) * BARS // width][None, :, None]
    third = height // 3
    frame = np.empty((height, width, 3), np.uint8)
    frame[:third] = row
    frame[-third:] = 255 - row
    ys = np.arange(height - 2 * third) // 8 % 32
    xs = (np.arange(width) + 3 * index) // 8 % 64
    frame[third:-third] = _TEXTURE[ys][:, xs]
    return frame


def read_counter(rgb: np.ndarray) -> tuple[int, int] | tuple[None, None]:
    """Return (index, quarter turns needed to stand the frame up), or (None, None)."""
    for turns in range(4):
        frame = np.rot90(rgb, turns)
        height, width = frame.shape[:2]
        xs = ((np.arange(BARS) + 0.5) * width / BARS).astype(int)
        top = frame[height // 6, xs].mean(-1)
        bottom = frame[5 * height // 6, xs].mean(-1)
        bits = top > bottom
        if bits[0] and bits[-1] and (abs(top - bottom) > 150).all():
            return sum(int(bit) << b for b, bit in enumerate(bits[1:-1])), turns
    return None, None


def ffmpeg(*arguments: object, stdin: int | None = None) -> subprocess.Popen:
    return subprocess.Popen(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], stdin=stdin)


def encode(
    path: Path, options: str, size: tuple[int, int] = (320, 180), count: int = N, rate: str = "25", audio: bool = False
) -> None:
    source = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {rate} -i -".split()
    if audio:  # half a second longer than the picture
        source += ["-f", "lavfi", "-i", f"sine=d={count / 25 + 0.5}"]
    process = ffmpeg(*source, *options.split(), path, stdin=subprocess.PIPE)
    for index in range(count):
        process.stdin.write(draw(index, *size).tobytes())
    process.stdin.close()
    if process.wait():
        raise RuntimeError(f"ffmpeg could not write {path}")


def remux(source: Path, path: Path, before: str = "", after: str = "") -> None:
    if ffmpeg(*before.split(), "-i", source, "-c", "copy", *after.split(), path).wait():
        raise RuntimeError(f"ffmpeg could not write {path}")


def main(out: Path, long: bool = False) -> None:
    out.mkdir(parents=True, exist_ok=True)
    truth = {}

    def add(name: str, counters: Iterable[int] | None = range(N)) -> Path:
        truth[name] = None if counters is None else list(counters)
        return out / name

    base = add("h264_bframes.mp4")
    encode(base, X264 + " -movflags +faststart")
    encode(add("h264_opengop.mp4"), X264 + " -x264-params open-gop=1:b-adapt=0")
    encode(add("h264_2997.mp4"), X264, rate="30000/1001")
    encode(add("h264_audio.mkv"), X264 + " -c:a aac", audio=True)
    encode(add("vp9.webm"), "-c:v libvpx-vp9 -crf 32 -b:v 0 -g 50 -cpu-used 5 -pix_fmt yuv420p")
    dash = "-movflags +frag_keyframe+empty_moov+default_base_moof+dash+global_sidx"
    av1 = add("av1.mp4")
    encode(av1, "-c:v libsvtav1 -preset 10 -g 50 -pix_fmt yuv420p")
    remux(av1, add("av1_dash.mp4"), after=dash)
    remux(base, add("h264_dash.mp4"), after=dash)
    # 25 fps, then every third frame only, then 25 fps again
    keep = r"select=lt(n\,50)+gte(n\,110)+not(mod(n\,3))"
    kept = [n for n in range(N) if n < 50 or n >= 110 or n % 3 == 0]
    encode(add("vfr.mp4", kept), f"-vf {keep} -vsync vfr {X264}")
    remux(base, add("start_5s.mp4"), after="-output_ts_offset 5")
    remux(base, add("start_1s4.ts"))
    # a stream-copied cut: frames 0-29 are in the file, hidden by an edit list
    remux(base, add("editlist.mp4", range(30, N)), before="-ss 1.2")
    rotated = add("rotate90.mp4")
    version = subprocess.run(["ffmpeg", "-h", "full"], capture_output=True, text=True).stdout
    if "-display_rotation" in version:
        remux(base, rotated, before="-display_rotation 90")
    else:
        remux(base, rotated, after="-metadata:s:v rotate=90")
    encode(add("sar_64_45.mp4"), "-vf setsar=64/45 " + X264, size=(360, 288))
    encode(add("interlaced.mp4"), "-vf setfield=tff -flags +ildct+ilme " + X264, size=(360, 288))
    encode(add("size_210x260.mp4"), X264, size=(210, 260))
    encode(add("size_211x261.mp4"), X264.replace("420p", "444p"), size=(211, 261))
    encode(add("ten_bit.mp4"), X264.replace("420p", "420p10le"))
    for source, name in [
        (base, "truncated_faststart.mp4"),
        (out / "vp9.webm", "truncated.webm"),
        (out / "h264_2997.mp4", "truncated_no_moov.mp4"),
    ]:
        data = source.read_bytes()
        add(name, None).write_bytes(data[: len(data) * 6 // 10])
    if long:  # for timing; not in truth.json
        encode(out / "long_360p.mp4", X264.replace("-g 50", "-g 125"), (640, 360), 1500)
    (out / "truth.json").write_text(json.dumps(truth))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--long", action="store_true", help="also write a minute of 640 x 360, for timing")
    main(**vars(parser.parse_args()))
