"""Whatever a reviewer does, the workspace comes to hold what the page shows."""

import json
import random

import pytest

from tests.review.decisions import cut_talk, take_in
from tests.review.page.desk import frames, open_pair
from tests.running import rows

KEYS = ["enter", "x", "u", "u", "r", "delete", "q", "p", "s", "e", "n", "n", "t", "d", "d", "m", "a"]
# Each step looks at a frame near a sentence for long enough, and presses a key.
PRESS = """(async (steps) => {
  for (const [share, offset, key, typed] of steps) {
    review.select(SENTENCES[Math.floor(share * SENTENCES.length)]);
    await review.player.seek(review.span[0] + 2);
    await review.player.seek(review.span[0] + offset);
    performance.now = ((now) => () => now() + 1000)(performance.now.bind(performance));
    BY_KEY.get(key)(false);
    byId("typed").value = typed;
    if (captions.mode) captions.close();
  }
})"""
SHOWN = "SENTENCES.map((each) => [each.text, verdictOf(each), isFixed(each) ? spanOf(each) : null])"


@pytest.mark.parametrize("seed", (0, 8))
def test_the_import_gives_what_the_page_shows(page, tmp_path, seed):
    work, chance = cut_talk(tmp_path, "--no-clips", "--decoder", "proportional"), random.Random(seed)
    open_pair(page, work, 0)
    for _ in range(4):
        typed = ("Yes.", "Day 1 is here.", "Day 2 is here.", "Something else again.")
        steps = [
            (chance.random(), chance.randint(-10, 50), chance.choice(KEYS), chance.choice(typed)) for _ in range(15)
        ]
        page.value(f"{PRESS}({json.dumps(steps)})")
        shown = page.value(SHOWN)
        if not page.value("decisions.count"):
            continue
        assert "Waiting" not in take_in(work, page.save())
        kept = [[pair["text"], list(frames(pair)) if pair["corrected"] else None] for pair in rows(work)]
        assert kept == [[text, span] for text, verdict, span in shown if verdict != "rejected"]
        if chance.random() < 0.5:
            page.open(work, "review")
            assert page.value(SHOWN) == shown
