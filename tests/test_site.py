"""The built site, in a headless browser."""

import contextlib
import functools
import http.server
import os
import shutil
import subprocess
import sysconfig
import threading
import venv
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[1]
SITE = ROOT / "_build" / "html"
SOURCES = [*ROOT.glob("book/*.ipynb"), *ROOT.glob("book/**/*.md")]
PAGES = sorted(path.relative_to(ROOT / "book").with_suffix(".html").as_posix() for path in SOURCES)
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
CUT_OFF = """[...document.querySelectorAll('article *')].filter(e => e.checkVisibility()
    && e.scrollWidth > e.clientWidth + 1
    && ['auto', 'scroll'].includes(getComputedStyle(e).overflowX))"""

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
            page.on("console", lambda line: line.type == "error" and faults.append(line.text))
            page.goto(home + name)
            yield page
            page.close()
            assert faults == []

        yield open_page
        server.shutdown()


@pytest.mark.parametrize("name", [*PAGES, "_modules/convbook/layers/dense_block.html"])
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
        assert page.evaluate(f"{CUT_OFF}.filter(e => e.closest('.math')).length") == 0
        page.evaluate("document.querySelectorAll('article details').forEach(d => d.open = true)")
        page.wait_for_function(
            f"{CUT_OFF}.every(e => e.previousElementSibling?.matches('.scroll-cue'))"
            f" && {CUT_OFF}.length == document.querySelectorAll('.scroll-cue').length"
        )
        assert page.request.get(page.evaluate("document.querySelector('[rel=icon]').href")).ok

        links = page.evaluate("[...document.links].map(a => a.href)")
        for link in {urlsplit(link) for link in links if link.startswith("http://127.0.0.1")}:
            target = SITE / unquote(link.path).lstrip("/")
            assert target.is_file(), link.path
            assert not link.fragment or f'id="{unquote(link.fragment)}"' in target.read_text(
                "utf-8"
            )

        if (source := ROOT / "book" / Path(name).with_suffix(".ipynb")).exists():
            button = page.locator("article").get_by_role("link", name="in Colab").first
            label, launch = button.inner_text(), button.get_attribute("href")
            if label == "Open in Colab":
                assert launch.startswith("https://colab.research.google.com/")
                assert launch.endswith(f"/book/{source.name}")
                assert launch in nbformat.read(source, 4).cells[0].source
            else:
                assert label == "How to run this in Colab"
                assert launch == "reference/colab.html#uploading-a-chapter"


def test_search_finds_the_chapter(visit):
    with visit("search.html?q=lateral+inhibition") as page:
        page.locator("ul.search a[href^='alexnet.html']").first.wait_for()
        assert page.locator("ul.search a[href^='densenet.html']").count() == 0


def test_a_search_result_leads_to_the_marked_passage_each_time(visit):
    with visit("search.html?q=growth+rate") as page:
        for _ in range(2):
            page.locator("ul.search a[href^='densenet.html']").first.click()
            passage = page.locator("article p", has_text="The paper calls")
            mark = passage.locator("strong .highlighted").first
            mark.wait_for()  # it comes only after MathJax has set the page's formulas
            expect(mark).to_be_in_viewport()
            assert page.evaluate("scrollY") > 800
            page.go_back()


def test_a_figure_enlarges_on_a_tap_and_closes_on_another(visit):
    with visit("nin.html") as page:
        figure, enlarged = page.locator(".cell_output img").first, page.locator(".enlarged img")
        figure.click()
        assert enlarged.bounding_box()["width"] > 1.5 * figure.bounding_box()["width"]
        expect(page.locator(".enlarged .scroll-cue")).to_be_visible()
        enlarged.click()
        expect(enlarged).to_be_hidden()


def test_the_source_is_one_click_from_the_api_and_from_a_chapter(visit):
    for name, link in {
        "reference/api.html": "[id='convbook.layers.DenseBlock'] a:has(.viewcode-link)",
        "densenet.html": "article a[href$='dense_block.html']",
    }.items():
        with visit(name) as page:
            page.locator(link).first.click()
            expect(page.locator("article")).to_contain_text("x = ops.concatenate([x, new]")


def test_a_downloaded_notebook_installs_the_downloaded_wheel(visit, tmp_path):
    with visit("reference/colab.html") as page:
        for link, file in {".whl": "{stem} (1).whl", "nin.ipynb": "nin.ipynb"}.items():
            with page.expect_download() as download:
                page.locator("article").get_by_role("link", name=link).click()
            stem = Path(download.value.suggested_filename).stem
            download.value.save_as(tmp_path / file.format(stem=stem))

    # An environment with all that is installed here, except convbook.
    venv.create(environment := tmp_path / "environment", symlinks=True)
    packages = next(environment.glob("lib/*/site-packages"))
    for installed in Path(sysconfig.get_path("purelib")).iterdir():
        if "convbook" not in installed.name:
            (packages / installed.name).symlink_to(installed)

    _, setup, begin, *_ = nbformat.read(tmp_path / "nin.ipynb", 4).cells
    use = "print(training.load('nin-cifar@cifar10').classes[3], chapter.__file__)"
    command = [environment / "bin" / "python", "-I", "-c", f"{setup.source}\n{begin.source}\n{use}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert f"cat {packages / 'convbook' / 'chapter.py'}" in done.stdout, done.stderr
