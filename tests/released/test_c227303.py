"""What the manual of release c227303 showed keeps working. Never edit what is recorded of it.

`examples.txt` is its Python, and `commands.txt` its commands, with a shorter training. `flags.json` is what its
`--help` listed, and `fields.json` what its JSON held.
"""

import json
import shlex
import tomllib
from pathlib import Path
from typing import get_args

import docx
import typer

from app.cli import cli
from engine.corpora.toy_language import toy_pairs
from tests.app.cli.conftest import attempt, beamscope  # noqa: F401
from tests.engine.training.small_runs import write_corpus

RELEASE = Path(__file__).parent / "c227303"
ENGLISH = "Tom has a dog.\nWe eat.\n"
GERMAN = "Tom hat einen Hund.\nWir speisen gern.\n"
INPUTS = {
    **dict.fromkeys(("book.txt", "manual.en", "test.en"), ENGLISH),
    **dict.fromkeys(("manual.de", "test.de", "second.de", "old.de", "new.de"), GERMAN),
    "manual.fr": "Tom a un chien.\nNous mangeons.\n",
    "app.pot": 'msgid "Tom has a dog."\nmsgstr ""\n',
    "contrasts.tsv": "source\ttarget\trival\nHe sings.\tEr singt.\tSie singt.\n",
}


def test_its_python_examples_run(tmp_path, monkeypatch):
    """Their own assertions run on the way."""
    monkeypatch.chdir(tmp_path)
    exec((RELEASE / "examples.txt").read_text("utf-8"), {})
    assert Path("loss.png").stat().st_size


def test_its_commands_run(beamscope, t5_small):  # noqa: F811
    for name, text in INPUTS.items():
        Path(name).write_text(text, encoding="utf-8")
    write_corpus(Path("pairs.tsv"), toy_pairs(100))
    manual = docx.Document()
    manual.add_paragraph("The house is old.")
    manual.save("manual.docx")
    for line in (RELEASE / "commands.txt").read_text("utf-8").splitlines():
        piped, _, command = line.rpartition(" | ")
        arguments = shlex.split(command)[1:]
        outcome = beamscope(*arguments, stdin=shlex.split(piped)[1] + "\n" if piped else "")
        if "-o" in arguments:
            assert Path(arguments[arguments.index("-o") + 1]).exists(), line
        else:
            assert outcome.out or outcome.err, line
    assert docx.Document("handbuch.docx").paragraphs[0].text == "Das Haus ist alt."


def flags():
    """How each flag and argument of each command behaves, by `command flag`."""
    group = typer.main.get_command(cli)
    return {
        f"{name} {flag}": {
            "required": parameter.required,
            "takes_value": not getattr(parameter, "is_flag", False),
            "repeats": parameter.multiple or parameter.nargs == -1,
            "choices": choices(parameter.type_descriptor.annotation),
        }
        for name, command in {"beamscope": group, **group.commands}.items()
        for parameter in command.params
        for flag in (*parameter.opts, *parameter.secondary_opts)
    }


def choices(annotation):
    """The strings of a `Literal`, which may be optional."""
    return [annotation] if isinstance(annotation, str) else [c for part in get_args(annotation) for c in choices(part)]


def test_every_flag_takes_what_it_did():
    now = flags()
    for flag, then in json.loads((RELEASE / "flags.json").read_bytes()).items():
        assert set(then["choices"]) <= set(now[flag]["choices"]), flag
        assert then["required"] >= now[flag]["required"], flag
        assert then["repeats"] <= now[flag]["repeats"], flag
        assert then["takes_value"] == now[flag]["takes_value"], flag


def fields_of(value, path=""):
    """Each field's path and JSON type."""
    if isinstance(value, dict):
        return {field for key, inner in value.items() for field in fields_of(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {f"{path}: list"} | {field for inner in value for field in fields_of(inner, f"{path}[]")}
    return {f"{path}: {type(value).__name__}"}


def test_every_json_field_and_setting_is_still_written(beamscope):  # noqa: F811
    pairs = write_corpus(Path("pairs.tsv"), zip(ENGLISH.splitlines(), GERMAN.splitlines(), strict=True))
    scoring = "evaluate", "-m", "starter", "-m", "starter", "--source", pairs, "--no-header", "--errors"
    now = {
        "translate": json.loads(beamscope("translate", "--json", "--n-best", "2", stdin="We eat. It is old.\n").out),
        "evaluate": json.loads(beamscope(*scoring, "--json", "-o", "saved.json").out),
        "evaluate -o": json.loads(Path("saved.json").read_bytes()),
        "settings": tomllib.loads(beamscope("settings", "tiny").out),
    }
    for command, fields in json.loads((RELEASE / "fields.json").read_bytes()).items():
        assert sorted(set(fields) - fields_of(now[command])) == [], command
