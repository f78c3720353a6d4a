import pytest

from tests.browser import PROGRAMS, has_browser, open_browser


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    if not has_browser():
        pytest.skip(f"{' and '.join(PROGRAMS)} are not on PATH")
    with open_browser(tmp_path_factory.mktemp("browser")) as page:
        yield page


@pytest.fixture
def page(browser):
    yield browser
    errors = browser.errors()
    browser.driver.get("about:blank")
    assert errors == []
