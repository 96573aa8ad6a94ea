import pytest

from tests.browser import settled

# A browser reports each refusal and each lost reply itself.
EXPECTED = "status of 4", "net::ERR_"


@pytest.fixture
def visit(browser):
    """A page that fails the test on a console error, or on a request to anywhere else."""
    contexts, faults = [], []

    def visit(link, size, **options):
        contexts.append(browser.new_context(**size, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda said: faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda asked: asked.url.startswith(link) or faults.append(asked.url))
        page.goto(link)
        return settled(page)

    yield visit
    for context in contexts:
        context.close()
    assert [fault for fault in faults if not any(each in fault for each in EXPECTED)] == []
