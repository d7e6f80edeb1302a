"""The book's configuration, tried on a book of one cell."""

import itertools
import shutil
from pathlib import Path

import nbformat
import pytest
from helpers import finish, launch

ROOT = Path(__file__).parents[1]


def test_the_address_and_a_library_edit_reach_the_page_and_a_raising_cell_fails_it(tmp_path):
    book = tmp_path / "book"
    shutil.copytree(ROOT / "book" / "_ext", book / "_ext")
    shutil.copy(ROOT / "_config.yml", tmp_path)
    (book / "_toc.yml").write_text("format: jb-book\nroot: page\n")
    cells = [nbformat.v4.new_markdown_cell("# Page\n\n[Open in Colab](#page)")]
    cells.append(nbformat.v4.new_code_cell('REPOSITORY = ""\nimport library'))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    page = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(page, book / "page.ipynb")
    finish(launch(ROOT / "scripts" / "address.py", "https://github.com/owner/name", cwd=tmp_path))

    def build(library, code=0):
        (book / "library.py").write_text(library)
        script = "from jupyter_book.cli.main import main; main()"
        return finish(launch("-c", script, "build", "book/", cwd=tmp_path), code)

    for word in ("aardvark", "bee"):
        build(f"print({word!r})")
        assert word in (tmp_path / "_build" / "html" / "page.html").read_text()
    html = (tmp_path / "_build" / "html" / "page.html").read_text()
    link = "https://colab.research.google.com/github/owner/name/blob/main/book/page.ipynb"
    assert html.count(f'href="{link}"') == 2  # the theme's button, and the notebook's own link
    assert "https://github.com/owner/name@main" in html
    assert "a fault in the library" in "".join(build("raise KeyError('a fault in the library')", 1))


def test_the_chapters_are_stored_with_their_outputs():
    paths = list((ROOT / "book").glob("*.ipynb"))
    assert len(paths) == 7
    for path in paths:
        cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
        for cell in cells:
            assert all(output.get("name") != "stderr" for output in cell.outputs)
            if any("image/png" in output.get("data", {}) for output in cell.outputs):
                assert cell.metadata["mystnb"]["image"]["alt"]


@pytest.mark.parametrize(
    "path", sorted((ROOT / "book").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_a_notebook_stands_alone_and_captions_its_figures(path):
    cells, model = nbformat.read(path, 4).cells, nbformat.read(ROOT / "book" / "nin.ipynb", 4)
    assert "[Open in Colab](https://colab.research.google.com/" in cells[0].source
    assert (cells[1].source, cells[1].metadata) == (model.cells[1].source, model.cells[1].metadata)
    assert not any("```{" in cell.source or ":::" in cell.source for cell in cells)
    for cell, after in itertools.pairwise(cells):
        if "image" in cell.metadata.get("mystnb", {}):
            assert (after.cell_type, after.source[0]) == ("markdown", "*")
    solutions = sum("hide-cell" in cell.metadata.get("tags", ()) for cell in cells)
    assert solutions >= 5 or path.stem not in ("alexnet", "nin", "densenet")
