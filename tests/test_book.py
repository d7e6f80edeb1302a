"""The book's configuration, tried on a book of one cell."""

import shutil
from pathlib import Path

import nbformat
from helpers import finish, launch

ROOT = Path(__file__).parents[1]


def test_a_library_edit_reaches_the_page_and_a_raising_cell_fails_the_build(tmp_path):
    book = tmp_path / "book"
    shutil.copytree(ROOT / "book" / "_ext", book / "_ext")
    shutil.copy(ROOT / "_config.yml", tmp_path)
    (book / "_toc.yml").write_text("format: jb-book\nroot: page\n")
    cells = [nbformat.v4.new_markdown_cell("# Page"), nbformat.v4.new_code_cell("import library")]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    page = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(page, book / "page.ipynb")

    def build(library, code=0):
        (book / "library.py").write_text(library)
        script = "from jupyter_book.cli.main import main; main()"
        return finish(launch("-c", script, "build", "book/", cwd=tmp_path), code)

    for word in ("aardvark", "bee"):
        build(f"print({word!r})")
        assert word in (tmp_path / "_build" / "html" / "page.html").read_text()
    assert "a fault in the library" in "".join(build("raise KeyError('a fault in the library')", 1))


def test_the_chapters_are_stored_with_their_outputs():
    paths = list((ROOT / "book").glob("*.ipynb"))
    assert len(paths) >= 4
    for path in paths:
        cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
        for cell in cells:
            assert all(output.get("name") != "stderr" for output in cell.outputs)
            if any("image/png" in output.get("data", {}) for output in cell.outputs):
                assert cell.metadata["mystnb"]["image"]["alt"]
