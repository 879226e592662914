import ast
import re
from pathlib import Path

import pytest

import engine
from app.exits import as_flags
from app.widgets.notices import in_window_terms


@pytest.mark.parametrize(
    ("message", "flags", "controls"),
    [
        ("No. `header=False` reads it.", "No. --no-header reads it.", "No. Setting Header to No reads it."),
        ("Use `memory_columns=A,B`.", "Use --memory-columns A,B.", "Use the Columns field."),
        ("Give `encoding=…` a name.", "Give --encoding a name.", "Give the Encoding setting a name."),
        ("Use `any_language=True`.", "Use --any-language.", "Use the Any language box."),
        ("It starts with '--columns' and `code`.",) * 3,
    ],
)
def test_each_front_words_an_option_as_its_own(message, flags, controls):
    assert (as_flags(message), in_window_terms(message)) == (flags, controls)


@pytest.mark.parametrize("package", ["corpora", "runs", "training", "evaluation"])
def test_the_engines_messages_name_no_flag(package):
    for path in (Path(engine.__file__).parent / package).glob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = [str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
        assert not [text for text in texts if re.search(r"(^| )--[a-z]", text)], path
