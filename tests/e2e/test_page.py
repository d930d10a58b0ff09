"""The page of `export --format html`, in a real browser."""
import re

import pytest

from harness import run
from results import TABLE, export, in_own_code, line_of, multiply, provoke
from test_large_outputs import stack_of, store
from test_summaries import AS_TEXT, HOSTILE, project  # noqa: F401

pytestmark = pytest.mark.ci

TAB, ENTER, DOWN = "\ue004", "\ue007", "\ue015"  # WebDriver's codes

# For each element with text, its colour and the first background behind it.
COLOURS = """
return [...document.querySelectorAll("body *")]
    .filter(node => node.offsetParent && [...node.childNodes].some(child => child.nodeType === 3))
    .map(node => {
        let back = node;
        while (getComputedStyle(back).backgroundColor === "rgba(0, 0, 0, 0)")
            back = back.parentElement;
        return [getComputedStyle(node).color, getComputedStyle(back).backgroundColor];
    });"""


class Page:
    def __init__(self, browser, path):
        self.browser, self.path = browser, path

    def open(self, text, width=1280, scheme="light"):
        from browser import emulate
        emulate(self.browser, width, scheme)
        self.path.write_text(text)
        self.browser.get(self.path.as_uri())

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(node => node.innerText)",
            selector)

    def press(self, *keys):
        for key in keys:
            self.browser.switch_to.active_element.send_keys(key)

    def value(self, expression):
        return self.browser.execute_script(f"return {expression}")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    """`make check` collects this file without Selenium."""
    from browser import start_browser
    with start_browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def page(chromium, tmp_path):
    """No page may load anything, or cause an error."""
    opened = Page(chromium, tmp_path / "symd.html")
    yield opened
    assert opened.value("performance.getEntriesByType('resource').length") == 0
    assert chromium.get_log("browser") == []


@pytest.fixture
def text(symd, project):  # noqa: F811
    provoke(symd, project, "leak")
    return export(symd, "html", "--baseline", "known.txt", cwd=project)


def test_the_verdict_the_runs_the_chart_and_a_bug(page, text):
    page.open(text)
    assert page.texts("h1") == ["Failed: 2 new bugs"] and "Failed" in page.browser.title
    assert [re.search(r"\d+ watched", each)[0] for each in page.texts("#runs li")] == [
        "1 watched", "3 watched"]
    bars = re.findall(r"(\d+) new, (\d+) known", page.all("#bars")[0].get_attribute("aria-label"))
    assert [sum(map(int, counts)) for counts in zip(*bars)] == [3, 1]
    assert max(bar.size["height"] for bar in page.all("#bars span")) > 20
    assert page.texts(".bug .state") == ["new", "new", "known", "fixed"]
    assert page.texts(".bug .place")[:3] == [
        f"src/table.c:{line_of(bug)}" for bug in ("read", "leak", "write")]

    page.all(".bug button")[0].click()
    assert page.texts(".details h3")[:2] == ["Rerun", "Tests"]
    assert page.texts(".tests li")[0].endswith("/table read")
    assert TABLE.read_text().splitlines()[line_of("read") - 1] in page.texts("mark")[0]
    assert any("row = malloc(8);" in line for line in page.texts("mark"))
    assert "READ of size" in run("sh", "-c", *page.texts(".command pre"), check=False).stderr
    page.all(".command button")[0].click()
    assert [page.value("String(getSelection())").strip()] == page.texts(".command pre")
    page.all(".bug button")[0].click()
    assert page.all(".details") == []


def test_all_can_be_done_by_keyboard(page, text):
    page.open(text)
    page.press("/", "TABLE.C over")
    assert page.texts(".bug .state") == ["new", "known"]
    page.press(TAB, DOWN, DOWN)
    assert page.texts(".bug .name") == ["heap-buffer-overflow in write_past"]
    assert page.texts("#count") == ["1 of 4 bugs"]
    page.press(TAB, TAB, ENTER)
    assert page.value("document.activeElement.getAttribute('aria-expanded')") == "true"
    assert page.value("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    assert "row[2] = 1" in page.texts("mark")[0]

    page.open(text)
    page.press("/", TAB, TAB, DOWN, DOWN)
    assert page.texts(".bug .name") == ["memory leak in lose_rows"]


def luminance(colour):
    """As WCAG 2 defines it."""
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4
              for part in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_it_is_readable_at_each_width_in_light_and_dark(page, text):
    for width, scheme in ((320, "light"), (390, "dark"), (1280, "light"), (1280, "dark")):
        page.open(text, width, scheme)
        for button in page.all(".bug button, summary"):
            button.click()
        assert page.value("document.documentElement.scrollWidth") <= width
        background = luminance(page.value("getComputedStyle(document.body).backgroundColor"))
        assert (background > 0.5) == (scheme == "light")
        for colours in page.browser.execute_script(COLOURS):
            darker, lighter = sorted(map(luminance, colours))
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5, colours


def test_text_from_programs_stays_text(symd, page):
    store(symd, [in_own_code(1, kind=HOSTILE, title=HOSTILE, test=HOSTILE,
                             stacks=[{"title": HOSTILE, **stack_of([HOSTILE], HOSTILE)}],
                             process={"argv": ["app", HOSTILE]})])
    symd.ctl("run", "true", HOSTILE)
    page.open(export(symd, "html"), width=320)
    page.all(".bug button")[0].click()
    assert page.texts(".bug strong") == page.texts(".tests li") == [AS_TEXT]
    assert page.all("img, a") == [] and len(page.all("script")) == 2
    assert page.value("document.documentElement.scrollWidth") <= 320


def test_an_empty_store(symd, page):
    page.open(export(symd, "html", "--runs", "2"))
    assert page.texts("h1") == ["In doubt: bugs may be missing"]
    assert page.texts("#doubts li") == ["2 of 2 runs left no record"]
    assert not any(section.is_displayed() for section in page.all("section"))


def test_each_of_2000_bugs_can_be_reached(symd, page, project):  # noqa: F811
    multiply(symd, 1998)
    page.open(export(symd, "html", cwd=project))
    assert page.texts("#count") == ["2,000 of 2,000 bugs; the first 200 are shown"]
    page.all("#more")[0].send_keys(ENTER)
    assert len(page.all(".bug")) == 400
    assert page.browser.switch_to.active_element == page.all(".bug button")[200]
    page.press("/", "past_1997", TAB, TAB, TAB, ENTER)
    assert len(page.all(".bug")) == 1 and page.all("mark")
