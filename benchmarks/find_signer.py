"""Check `--crop auto` on green-screen signers, alone and laid over a synthetic programme.

    python benchmarks/find_signer.py VIDEOS OUT [--videos 0:8] [--seed 0]

OUT gets the composites and sheet.png, which shows each with the box that was found.
"""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sslsdata.records import Box, Clip, File, Span
from sslsdata.video.crop import find_signer
from sslsdata.video.read import read_frames
from sslsdata.video.timeline import load_timeline
from sslsdata.video.write import write_video

WIDTH, HEIGHT, FRAMES = 480, 270, 450
WHOLE = Box(0, 0, 1, 1)
SIGNER = Box(0.2, 0.05, 0.65, 0.95)
FACE = Box(0.42, 0.14, 0.22, 0.3)
# How the signer is laid over the programme, and the kinds of shot that it has.
LAYOUTS = [
    ("inset", ("pan", "head", "objects")),
    ("keyed", ("pan", "head", "objects")),
    ("inset", ("head",)),
    ("inset", ("pan", "objects")),
]


def read(path, size, *, box=None, every=1):
    clip = Clip(path.stem, Span(0, min(FRAMES, load_timeline(path).frames)), File(path, ""), box=box)
    return read_frames([clip], size=size, pixel_format="rgb24", every=every)


def is_signer(picture):
    red, green, blue = np.moveaxis(picture.astype(int), -1, 0)
    return (green < red + 8) | (green < blue + 8)


def scenery(random):
    layers = [
        Image.fromarray(random.integers(0, 256, (cells, 2 * cells, 3), np.uint8)).resize((3 * WIDTH, 3 * HEIGHT), how)
        for cells, how in [(4, Image.BICUBIC), (14, Image.NEAREST), (60, Image.BICUBIC)]
    ]
    return np.average(layers, axis=0, weights=[3, 3, 1]).astype(np.uint8)


def shots(kinds, speaker, random):
    """Endless pictures of a programme. Its talking head is a real face, over a still set that always returns."""
    studio = scenery(random)[:HEIGHT, :WIDTH]
    faces = list(read(speaker, (260, 200), box=FACE))
    while True:
        kind, scene, length = random.choice(kinds), scenery(random), int(random.integers(30, 90))
        speed, first = random.uniform(-3, 3, 2), int(random.integers(len(faces) - length))
        places, paces = random.uniform(0, 1, (5, 2)), random.uniform(0.03, 0.15, (5, 2))
        for step in range(length):
            x, y = (np.array([WIDTH, HEIGHT]) + speed * step * (kind == "pan")).astype(int)
            picture = (studio if kind == "head" else scene[y : y + HEIGHT, x : x + WIDTH]).copy()
            if kind == "head":
                face = faces[first + step]
                np.copyto(picture[70:, 110:370], face, where=is_signer(face)[..., None])
            if kind == "objects":
                for x, y in ((places + 0.15 * np.sin(paces * step)).clip(0, 1) * (WIDTH - 30, HEIGHT - 60)).astype(int):
                    picture[y : y + 60, x : x + 30] = scene[:60, :30]
            yield picture


def composite(path, speaker, layout, place, random):
    (how, kinds), (x, y, width, height) = layout, place
    ticker = Image.new("RGB", (WIDTH + 3 * FRAMES, 20), "navy")
    ImageDraw.Draw(ticker).text(
        (0, 0), "Markets close higher as rain delays play + " * 9, font=ImageFont.load_default(16)
    )
    signers = read(path, (width, height), box=SIGNER)
    for step, (signer, picture) in enumerate(zip(signers, shots(kinds, speaker, random), strict=False)):
        picture[-20:] = np.asarray(ticker)[:, 3 * step : 3 * step + WIDTH]
        where = is_signer(signer)[..., None] if how == "keyed" else True
        np.copyto(picture[y : y + height, x : x + width], signer, where=where)
        yield picture


def choose_place(how, random):
    height = int(HEIGHT * (random.uniform(0.5, 0.8) if how == "keyed" else random.uniform(0.25, 0.5)))
    width, gap = int(height * 1.2), int(random.choice([0, 12]))
    y = HEIGHT - height if how == "keyed" else random.choice([gap, HEIGHT - height - gap])
    return int(random.choice([gap, WIDTH - width - gap])), int(y), width, height


def judge(video, presence, name):
    """Print how much of the signer the box keeps, and draw it. `presence` counts the signer at each pixel."""
    found = find_signer(video, load_timeline(video).frames)
    box = found or WHOLE
    corners = np.round(np.array([box.x, box.y, box.x + box.width, box.y + box.height]) * ((WIDTH, HEIGHT) * 2))
    left, top, right, bottom = corners.astype(int).tolist()
    kept = presence[top:bottom, left:right].sum() / presence.sum()
    print(f"{name:44} signer kept {kept:7.2%}   picture kept {box.width * box.height:4.0%}", flush=True)
    picture = Image.fromarray(next(islice(read(video, (WIDTH, HEIGHT), every=50), 2, None)))
    ImageDraw.Draw(picture).rectangle((left, top, right, bottom), outline="red", width=3)
    return np.asarray(picture)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="VIDEOS")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--videos", default="0:8", help="which of the sorted videos, as FIRST:STOP")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    paths = sorted(options.folder.glob("*.mp4"))[slice(*map(int, options.videos.split(":")))]
    sheet = []
    for number, path in enumerate(paths):
        presence = sum(is_signer(picture) for picture in read(path, (WIDTH, HEIGHT), every=5))
        row = [judge(path, presence, f"{path.stem} alone")]
        for turn in range(2):
            random = np.random.default_rng([options.seed, number, turn])
            layout = LAYOUTS[(2 * number + turn) % len(LAYOUTS)]
            x, y, width, height = place = choose_place(layout[0], random)
            video = options.out / f"{path.stem}.{options.seed}.{turn}.mp4"
            if not video.exists():
                write_video(video, composite(path, paths[number - 1], layout, place, random))
            presence = np.zeros((HEIGHT, WIDTH))
            signers = read(path, (width, height), box=SIGNER, every=5)
            presence[y : y + height, x : x + width] = sum(map(is_signer, signers))
            row.append(judge(video, presence, f"{layout[0]} {height / HEIGHT:.0%} high, {' '.join(layout[1])}"))
        sheet.append(np.hstack(row))
    Image.fromarray(np.vstack(sheet)).save(options.out / "sheet.png")


if __name__ == "__main__":
    main()
