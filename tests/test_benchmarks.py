import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"


@pytest.mark.parametrize("file", sorted(RESULTS.glob("*.json")), ids=lambda file: file.stem)
def test_the_benchmark_page_shows_the_stored_results(file, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import report

    results = json.loads(file.read_text())
    page = (ROOT / "book" / "reference" / "benchmarks.md").read_text("utf-8")
    tables = [t for t in report.tables(results).split("\n\n") if not t.startswith("Measured on")]
    assert tables
    assert all(table in page for table in tables)
