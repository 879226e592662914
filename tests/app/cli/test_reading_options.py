"""Each command that reads a table refuses an unclear one, and takes what settles it."""

import os
import zipfile
from pathlib import Path

import pytest

from engine import Run
from engine.corpora.toy_language import toy_pairs
from tests.app.cli.test_outputs import SMALL, TRANSLATE
from tests.engine.training import small_runs

EXCELS = 'a cat\tun miru\n"yes, a dog"\t"si, un kano"\n'
TRAIN = "train", "-o", "run", *(f"--set={key}={value}" for key, value in (small_runs.SMALL | {"steps": 1}).items())
CHECK = "check", "--source", "lines.txt", "--translation", "lines.txt"


@pytest.mark.parametrize(
    "command",
    [
        ("corpus",),
        (*TRANSLATE, "--glossary"),
        (*TRANSLATE, "--memory"),
        (*CHECK, "--glossary"),
        ("evaluate", *SMALL, "--first", "1", "--source"),
        ("evaluate", *SMALL, "--source", "lines.txt", "--reference", "lines.txt", "--glossary"),
        ("study", "heads", *SMALL),
        (*TRAIN, "--corpus"),
    ],
    ids=lambda command: f"{command[0]} {command[-1]}",
)
def test_a_spreadsheets_table_in_a_zip_of_several(attempt, beamscope, command):
    Path("lines.txt").write_text("a cat\n")
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("first.tsv", "".join(f"{source}\t{target}\n" for source, target in toy_pairs(40)) + EXCELS)
        archive.writestr("second.tsv", EXCELS)
    attempt(*command, "data.zip").refused("first.tsv, second.tsv", Path("data.zip/first.tsv"))
    attempt(*command, "data.zip/first.tsv").refused("line 42", "--quotes csv")
    beamscope(*command, "data.zip/first.tsv", "--quotes", "csv")
    if command[0] == "train":
        assert Run("run").read_config().corpus.quotes == "csv"


@pytest.mark.parametrize("flag", ["--glossary", "--memory"])
def test_a_refusal_names_the_commands_own_option(attempt, beamscope, flag):
    Path("a.tsv").write_text("cat\tmiru\tchat\ndog\tkano\tchien\n")
    attempt(*TRANSLATE, flag, "a.tsv").refused(f"{flag}-columns 1,2")
    beamscope(*TRANSLATE, flag, "a.tsv", f"{flag}-columns", "1,2")


def test_a_dash_is_standard_input_where_one_reading_is_enough(attempt, beamscope):
    assert beamscope("corpus", "-", "--pairs", "--quotes", "csv", stdin=EXCELS).out == EXCELS.replace('"', "")
    attempt(*TRAIN, "--corpus", "-", stdin=EXCELS).refused("twice")


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_training_refuses_a_pipe_rather_than_wait_on_it(attempt):
    os.mkfifo("pipe")
    attempt(*TRAIN, "--corpus", "pipe").refused("twice")


def test_an_output_may_not_be_the_zip_that_holds_the_input(attempt):
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("a.txt", "a cat\n")
    attempt(*TRANSLATE, "-i", "data.zip/a.txt", "-o", "data.zip").refused("input too")


def test_check_passes_over_blank_lines_at_the_end(beamscope):
    Path("lines.txt").write_text("It is 12.\n")
    Path("longer.txt").write_text("Es ist 12.\n\n\n")
    assert "0 of 1 line." in beamscope(*CHECK[:-1], "longer.txt").err
