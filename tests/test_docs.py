import ast
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import beamscope

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TOOLS = sorted([*ROOT.glob("benchmarks/*.py"), *ROOT.glob("scripts/*.py")])


def test_the_api_examples_run_and_cover_the_api(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert (tmp_path / "marian" / "config.json").is_file()
    assert [name for name in beamscope.__all__ if not getattr(beamscope, name) or f"beamscope.{name}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_benchmarks_and_scripts_that_the_manual_names_exist():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    named = re.findall(r"\b(?:benchmarks|scripts)/[\w-]+(?:\.\w+)?", manual)
    assert named and [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_a_benchmark_or_script_imports_only_what_exists(tool):
    """The suite never runs them, so a rename would break them unnoticed. Triton isn't on every system."""
    missing = [
        f"{node.module}.{alias.name}"
        for node in ast.walk(ast.parse(tool.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and re.match(r"(app|engine)\b(?!\.backends\.cuda)", node.module)
        for alias in node.names
        if not (hasattr(import_module(node.module), alias.name) or find_spec(f"{node.module}.{alias.name}"))
    ]
    assert missing == []
