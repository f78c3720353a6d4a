"""Using the review desk as a person would."""

import io

import numpy as np
from PIL import Image
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

from tests.numbered_videos import read_number


def open_pair(page, work, index):
    page.open(work, "review")
    page.value(f"openSentence(SENTENCES[{index}])")
    page.wait_for("review.player.hasVideo !== null")


def assert_on_screen(page, number):
    """Waits for the frame, which reaches the screen some time after its seek has ended."""

    def shown():
        return read_number(np.array(Image.open(io.BytesIO(page.find("#screen").screenshot_as_png)).convert("RGB")))

    wait = WebDriverWait(page.driver, 30, 0.2, ignored_exceptions=[AssertionError])
    wait.until(lambda _: shown() == number, f"frame {number} is not on the screen")


def assert_seeks_show(page, numbers_by_frame):
    for frame, number in numbers_by_frame.items():
        page.value(f"review.player.seek({frame})")
        assert_on_screen(page, number)


def frames(pair):
    return round(pair["start"] * 25), round(pair["end"] * 25)


def decided(page):
    """By position, the verdict and the span of each decision that the page would save."""
    found = page.value("SENTENCES.map((each) => each.decision && [each.decision.verdict, spanOf(each)])")
    return {at: (each[0], tuple(each[1] or ())) for at, each in enumerate(found) if each}


def drag(page, start, end, *, pixels=0):
    """Along the spans of the close-up, from one frame to another and that many `pixels` further."""
    canvas = page.find("#close-up")
    first, last = (page.value(f"review.closeUp.x({frame})") - canvas.size["width"] / 2 for frame in (start, end))
    chain = ActionChains(page.driver, duration=0).move_to_element_with_offset(canvas, round(first), 10).click_and_hold()
    chain.move_by_offset(round(last - first) + pixels, 0).release().perform()


def mark(page, frame, key):
    """Goes to a frame, and sets an edge there."""
    page.value(f"review.player.seek({frame})")
    page.press(key)
