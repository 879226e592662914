import re
from pathlib import Path

import pytest

import beamscope

ROOT = Path(__file__).parents[1]


def test_the_api_examples_run_and_cover_the_api(tmp_path, monkeypatch, qapp):
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert (tmp_path / "marian" / "config.json").is_file()
    assert [name for name in beamscope.__all__ if not getattr(beamscope, name) or f"beamscope.{name}" not in page] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
