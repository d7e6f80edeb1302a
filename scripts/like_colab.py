"""Run each notebook as Colab would: alone, in an empty folder, on Colab's package versions.

python scripts/like_colab.py PYTHON [NOTEBOOK...]

PYTHON has those versions and not convbook. The setup cell installs the last commit, from a git URL.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LOADED = ("keras", "matplotlib", "numpy", "pillow", "protobuf", "tensorflow")
RUN = """
import nbclient, nbformat
book = nbformat.read("chapter.ipynb", 4)
nbclient.execute(book)
assert all(o.output_type != "error" for cell in book.cells for o in cell.get("outputs", ()))
"""
python = str(Path(sys.argv[1]).absolute())


def pip(*arguments: str) -> str:
    return subprocess.check_output([python, "-m", "pip", *arguments], text=True)


def versions() -> dict[str, str]:
    listed = json.loads(pip("list", "--format=json"))
    return {entry["name"]: entry["version"] for entry in listed if entry["name"].lower() in LOADED}


before = versions()
for path in map(Path, sys.argv[2:]):
    pip("uninstall", "--quiet", "--yes", "convbook")
    notebook = json.loads(path.read_bytes())
    (setup,) = (cell for cell in notebook["cells"] if "setup" in cell["metadata"].get("tags", ()))
    address = f'REPOSITORY = "{ROOT.as_uri()}"\n'
    setup["source"] = [address if n.startswith("REPOSITORY =") else n for n in setup["source"]]
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as empty:
        (Path(empty) / "chapter.ipynb").write_text(json.dumps(notebook))
        subprocess.run([python, "-c", RUN], cwd=empty, check=True)
    assert versions() == before, "the setup cell changed a package that Colab has loaded"
    print(f"{path.name} ran in {time.monotonic() - started:.0f} s", flush=True)
