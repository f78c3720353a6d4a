import pytest

from tests.browser import chromium, has_chromium


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    if not has_chromium():
        pytest.skip("chromium and chromedriver are not on PATH")
    with chromium(tmp_path_factory.mktemp("chromium")) as page:
        yield page


@pytest.fixture
def page(browser):
    yield browser
    errors = browser.errors()
    browser.driver.get("about:blank")
    assert errors == []
