"""The built site, in a headless browser."""

import contextlib
import functools
import http.server
import os
import shutil
import threading
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
SITE = ROOT / "_build" / "html"
SOURCES = [*ROOT.glob("book/*.ipynb"), *ROOT.glob("book/**/*.md")]
PAGES = sorted(path.relative_to(ROOT / "book").with_suffix(".html").as_posix() for path in SOURCES)
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

pytestmark = pytest.mark.skipif(
    not (CHROMIUM and SITE.exists()) and not os.environ.get("CI"),
    reason="needs Chromium, and `make book` first",
)


@pytest.fixture(scope="module")
def visit():
    """Open a page at a phone's width. Anything that fails or leaves the site is an error."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        log_message = staticmethod(lambda *_: None)

    handler = functools.partial(Quiet, directory=SITE)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        sync_playwright() as p,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = p.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        home = f"http://127.0.0.1:{server.server_port}/"

        @contextlib.contextmanager
        def open_page(name):
            page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
            page.route(
                lambda url: not url.startswith(home),
                lambda route: (faults.append(route.request.url), route.abort()),
            )
            page.on("response", lambda reply: reply.ok or faults.append(reply.url))
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.goto(home + name)
            yield page
            page.close()
            assert faults == []

        yield open_page
        server.shutdown()


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_whole(visit, name):
    with visit(name) as page:
        if formulas := page.locator("article .math").count():
            page.wait_for_function(
                f"document.querySelectorAll('.math mjx-math').length == {formulas}"
            )
        assert formulas or name not in ("alexnet.html", "nin.html", "densenet.html")
        assert page.locator("mjx-merror").count() == 0
        images = page.evaluate("[...document.images].map(i => [i.naturalWidth, i.alt])")
        assert all(width and len(alt) > 20 and ".png" not in alt for width, alt in images)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

        links = page.evaluate("[...document.links].map(a => a.href)")
        for link in {urlsplit(link) for link in links if link.startswith("http://127.0.0.1")}:
            target = SITE / unquote(link.path).lstrip("/")
            assert target.is_file(), link.path
            assert not link.fragment or f'id="{unquote(link.fragment)}"' in target.read_text(
                "utf-8"
            )

        if (source := ROOT / "book" / Path(name).with_suffix(".ipynb")).exists():
            launch = page.get_by_role("link", name="Open in Colab").first.get_attribute("href")
            assert launch.startswith("https://colab.research.google.com/")
            assert launch.endswith((f"/book/{source.name}", "#upload=true"))
            assert launch in nbformat.read(source, 4).cells[0].source


def test_search_finds_the_chapter(visit):
    with visit("search.html?q=lateral+inhibition") as page:
        page.locator("ul.search a[href^='alexnet.html']").first.wait_for()
        assert page.locator("ul.search a[href^='densenet.html']").count() == 0
