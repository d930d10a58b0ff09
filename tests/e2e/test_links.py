"""Each relative link in the Markdown pages leads to a file, and each anchor to a heading."""
import re

from harness import ROOT

PAGES = sorted({*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("daemon/*/README.md"),
                *ROOT.glob("lib/*/README.md"), *ROOT.glob("tests/*/README.md")})


def prose(page):
    """Without fenced code, in which neither a # nor a link counts."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def test_the_check_finds_a_missing_file_and_a_missing_heading(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# One, `two`\n```\n# code\n```\n"
                    "[a](#one-two) [b](a.md#code) [c](b.md) [d](https://example.org) `[e](f)`\n")
    assert list(broken_links(page)) == ["a.md#code", "b.md"]


def test_each_link_of_the_manual_resolves():
    assert ROOT / "docs/guide.md" in PAGES
    assert [f"{page.relative_to(ROOT)}: {link}"
            for page in PAGES for link in broken_links(page)] == []
