"""What a large report costs to write, to open and to use. Run it from the checkout, with Chromium on PATH:

    PYTHONPATH=. python benchmarks/report_size.py [--pairs 100000] [--videos 5000]

The workspace is synthetic: sentences of 14 random words and 6 s, with cues and evidence, and no video files.
Times in the browser are the CPU time of the page's thread.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from selenium.webdriver import Keys

from sslsdata.alignment.labels import LabelScheme
from sslsdata.records import Clip, File, Pair, Piece, Sentence, Span
from sslsdata.review.report import write_report
from sslsdata.store.cache import Cache
from sslsdata.store.keys import key_of, safe_name
from sslsdata.store.pairs import Provenance, write_pairs
from sslsdata.store.pieces import write_pieces
from sslsdata.store.workspace import Workspace
from tests.browser import chromium

FRAMES, WORDS = 150, 14
NEXT_PICTURE = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def fill(workspace, videos, sentences):
    random, pieces, pairs = np.random.default_rng(0), [], []
    vocabulary = np.array([f"w{number}" for number in range(10_000)])
    for name in (f"video {number}" for number in range(videos)):
        texts = [" ".join(words) for words in random.choice(vocabulary, (sentences, WORDS)).tolist()]
        captions = tuple(Sentence(text, n, cue=Span(n * FRAMES, (n + 1) * FRAMES)) for n, text in enumerate(texts))
        clip = Clip(name, Span(0, sentences * FRAMES), File(workspace.root / f"{name}.mp4", key_of(name)))
        pieces.append(Piece(name, name, "train", (clip,), captions))
        stem = safe_name(name)
        for n, (text, confidence) in enumerate(zip(texts, random.random(sentences).tolist(), strict=True)):
            key = random.bytes(6).hex()
            path = f"clips/{stem}/{n:05d}_{key}.mp4"
            pairs.append(Pair(f"{stem}-{key}", name, n, text, 6 * n + 0.4, 6 * n + 6, confidence, path, name, "train"))
    write_pieces(workspace, pieces, LabelScheme())
    write_pairs(workspace, pairs, Provenance("", "align", "the built-in scorer"))
    points = max(600, sentences * FRAMES // 25)
    timelines = {piece.piece_id: random.integers(100, size=points, dtype=np.uint8) for piece in pieces}
    Cache(workspace, "report").write("timelines", timelines)


def use(page, root):
    def metric(name):
        metrics = page.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return next(each["value"] for each in metrics if each["name"] == name)

    def measure(title, action):
        before = metric("ThreadTime")
        action()
        page.value(NEXT_PICTURE)
        print(f"{title:<28}{1000 * (metric('ThreadTime') - before):7.0f} ms")

    page.driver.get((root / "report.html").as_uri())
    page.driver.execute_cdp_cmd("Performance.enable", {})
    measure("open", page.driver.refresh)
    measure("show the videos", page.find('nav [href="#videos"]').click)
    measure("show more videos", lambda: page.value("showMoreVideos()"))
    measure("show the review", page.find('nav [href="#review"]').click)
    measure("next pair", lambda: page.press(Keys.DOWN))
    measure("record a decision", lambda: page.value("decisions.decide(review.sentence, 'rejected')"))
    measure("scroll to the last pair", lambda: page.value("byId('queue').scrollTop = 1e9"))
    measure("search, first letter", lambda: page.find("#pair-search").send_keys("w"))
    measure("search, next letter", lambda: page.press("7"))
    print(f"{page.value('document.all.length')} elements, {metric('JSHeapUsedSize') / 1e6:.0f} MB of script memory")
    print("errors:", page.errors())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, default=100_000)
    parser.add_argument("--videos", type=int, default=5_000)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        workspace = Workspace.at(Path(folder) / "work")
        fill(workspace, options.videos, options.pairs // options.videos)
        began = time.process_time()
        write_report(workspace)
        megabytes = (workspace.root / "report.html").stat().st_size / 1e6
        print(f"{'write':<28}{1000 * (time.process_time() - began):7.0f} ms of CPU, {megabytes:.1f} MB")
        with chromium(Path(folder)) as page:
            use(page, workspace.root)


if __name__ == "__main__":
    main()
