"""What the manual and the source say of each other: links, anchors, paths and messages."""

import re

from support import ROOT

CODE = ("base", "binary", "collect", "counts", "lbr", "profile", "convert", "views", "emit", "toolchain", "load", "verify", "fleet", "cli")
FOLDERS = (*CODE, "cmake", "deploy", "docs", "samples", "scripts", "tests")


def files(pattern, folders=FOLDERS):
    found = (path for folder in folders for path in (ROOT / folder).rglob(pattern))
    return sorted(path for path in found if path.is_file() and not {"target", "__pycache__"} & set(path.relative_to(ROOT).parts))


PAGES = [*ROOT.glob("*.md"), *files("*.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub names them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_and_anchors_resolve():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))]
    assert len(links) > 50
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", (ROOT / "README.md").read_text(), re.M)
    assert sorted(listed) == [page.name for page in files("*.md", ["docs"])]


def test_the_pages_that_other_files_name_exist():
    named = [(path, link) for path in files("*") for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", path.read_text("latin-1"))]
    assert named
    assert [(path.name, link) for path, link in named if not leads_somewhere(ROOT / "README.md", link)] == []


def test_the_paths_that_pages_name_exist():
    pattern = rf"`((?:{'|'.join(FOLDERS)})/[\w./-]*)`"
    named = [(page, path) for page in PAGES for path in re.findall(pattern, prose(page)) if "NAME" not in path]
    assert named
    assert [(page.name, path) for page, path in named if not (ROOT / path).exists() and not (page.parent / path).exists()] == []


def test_every_message_of_the_troubleshooting_page_is_in_the_source():
    source = re.sub(r'"\s+"', "", "".join(path.read_text() for path in files("*.c", CODE)))
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "troubleshooting.md").read_text(), re.M)
    messages = [message for row in rows for message in re.findall(r"`(.*?)`", row)]
    assert len(messages) > 30
    assert [message for message in messages if message not in source] == []
