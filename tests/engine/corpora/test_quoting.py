"""Quotes in tab-separated files: a spreadsheet's go, a sentence's stay, and doubt is refused."""

import csv
import io

import pytest

from engine.corpora.rows import JUDGED_LINES
from engine.system.errors import Ambiguous
from engine.text.scripts import squeeze

PLAIN = ("A cat.", "Eine Katze.")
COMMAS = ("Yes, it is old.", "Ja, es ist alt.")


def as_excel_saves(rows):
    def cell(text):
        return '"{}"'.format(text.replace('"', '""')) if set(text) & set(',"\n') else text

    return "".join("\t".join(map(cell, row)) + "\r\n" for row in rows)


@pytest.mark.parametrize("before", [0, 1, 10_000])
def test_quotes_that_may_be_either_are_refused_wherever_they_first_come(read, before):
    rows = [*[PLAIN] * before, COMMAS, PLAIN]
    with pytest.raises(Ambiguous, match=f"line {before + 1:,} .*quotes=csv.*quotes=text") as refusal:
        read("a.txt", as_excel_saves(rows))
    removing, keeping = refusal.value.choices.values()
    assert read("a.txt", **removing)[0] == rows
    assert read("a.txt", **keeping)[0][before] == ('"Yes, it is old."', '"Ja, es ist alt."')


@pytest.mark.parametrize(
    "row",
    [
        ('Say "no".', "Nein."),
        ('"Stop!"', '"Halt!"'),
        ("Two\nlines", "Zwei"),
        ("Two", "Zwei\n\nZeilen"),
        ("a\nb", "c\nd"),
    ],
)
def test_what_only_a_spreadsheet_writes_settles_it(read, row):
    rows = [PLAIN, COMMAS, row, PLAIN]
    pairs, report = read("a.tsv", as_excel_saves(rows))
    assert pairs == [tuple(map(squeeze, each)) for each in rows]
    assert "quotes=text" in report.notes[0].text


def test_a_cell_of_two_lines_is_whole_where_the_look_ahead_ends(read):
    rows = [('Say "no".', "Nein."), *[PLAIN] * (JUDGED_LINES - 2), ("Two\nlines", "Zwei")]
    assert read("a.tsv", as_excel_saves(rows))[0][-1] == ("Two lines", "Zwei")


def test_a_table_with_all_its_text_in_quotes_loses_them(read):
    text = io.StringIO()
    csv.writer(text, delimiter="\t", quoting=csv.QUOTE_NONNUMERIC).writerows([("id", "en", "de"), (1, *PLAIN)])
    assert read("a.tsv", text.getvalue())[0] == [PLAIN]


@pytest.mark.parametrize(
    "rows",
    [
        [('"Yes," he said.', '"Ja", sagte er.')],
        [('"Stop!"', '"Halt!"')],
        [('"Yes, sir."', "„Ja, Herr.“")],
        [('"Yes, sir."', '"Ja, Herr."'), ('He said "no".', "Er sagte nein.")],
        [('"I came.', '"Ich kam.'), ('I left."', 'Ich ging."')],
        [('A 5" disk.', 'Eine 5"-Diskette.')],
        [('"Never closed', "Nie geschlossen")],
    ],
)
def test_a_sentences_own_quotes_stay(read, rows):
    rows = [PLAIN, *rows, PLAIN]
    assert read("a.tsv", "".join(f"{source}\t{target}\n" for source, target in rows))[0] == rows


def test_a_quote_that_may_join_two_rows_is_refused(read):
    with pytest.raises(Ambiguous, match="quotes="):
        read("a.tsv", 'a\t"Two\nlines"\tCC-BY\nb\tc\tCC-BY\n')


def test_a_csv_files_quotes_can_be_text_too(read):
    assert read("a.csv", '"Stop;Halt\nSay "no";Nein\n', quotes="text")[0] == [('"Stop', "Halt"), ('Say "no"', "Nein")]
