import gzip
import zipfile

import pytest

from engine import CorpusSpec, Output, evaluate, read_test_set
from engine.system.errors import InputError
from tests.engine.evaluation.texts import ENGLISH, FRENCH, GERMAN

TMX = (
    '<tmx version="1.4"><header srclang="en"/><body><tu><tuv xml:lang="en"><seg>A cat.</seg></tuv>'
    '<tuv xml:lang="fr"><seg>Un chat.</seg></tuv></tu></body></tmx>'
)


def test_blank_lines_of_aligned_files_are_kept(write, tmp_path):
    files = write("a.en", ["One.", "", "Three.", ""]), write("a.de", ["", "Zwei.", "Drei.", ""])
    expected = [("One.", ""), ("", "Zwei."), ("Three.", "Drei."), ("", "")]
    assert list(read_test_set(*files)) == list(read_test_set(CorpusSpec(files=files))) == expected
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for file in files:
            archive.write(file, file.name)
    assert list(read_test_set(CorpusSpec(files=[tmp_path / "both.zip"], languages=("en", "de")))) == expected


@pytest.mark.parametrize(
    ("source", "reference", "languages"),
    [
        ("test.en", "test.fr", ("en", "fr")),
        ("newstest.en-fr.en", "newstest.en-fr.fr", ("en", "fr")),
        ("newstest.fr-en.en", "newstest.fr-en.fr", ("en", "fr")),
        ("source.txt", "test.fr", ("", "fr")),
        ("test.en.txt", "test.fr.txt", ("en", "fr")),
        ("wmt14.en-fr.src", "wmt14.en-fr.ref", ("en", "fr")),
        ("wmt14.fr-en.ref", "wmt14.fr-en.src", ("en", "fr")),
        ("eng_Latn.devtest", "fra_Latn.devtest", ("en", "fr")),  # their usual script says nothing
        ("test.en", "test.fr-CA", ("en", "fr-CA")),
        ("english.txt", "french.txt", ("en", "fr")),
        ("from.txt", "to.txt", ("", "")),  # not Tongan
        ("my.source", "my.reference", ("", "")),  # nor Burmese
        ("article.en", "summary.en", ("", "")),
    ],
)
def test_languages_come_from_the_files_names(write, source, reference, languages):
    assert read_test_set(write(source, ENGLISH), write(reference, FRENCH)).languages == languages


def test_languages_come_from_a_header_a_tmx_file_or_a_tables_name(write):
    rows = [f"{source}\t{target}" for source, target in zip(ENGLISH, FRENCH, strict=True)]
    for path in (write("a.tsv", ["English\tFrench", *rows]), write("a.tmx", [TMX]), write("news.en-fr.tsv", rows)):
        assert read_test_set(path).languages == ("en", "fr")
    assert read_test_set(CorpusSpec(files=[path], columns=("2", "1"))).languages == ("fr", "en")
    assert read_test_set(write("plain.tsv", rows)).languages == ("", "")


def test_references_alone_may_be_packed(tmp_path):
    (tmp_path / "test.fr.gz").write_bytes(gzip.compress("\r\n".join(FRENCH).encode("utf-8-sig")))
    found = read_test_set(None, tmp_path / "test.fr.gz")
    assert (found.references, found.languages, found.has_sources) == ((tuple(FRENCH),), ("", "fr"), False)


def test_a_slice_keeps_its_references_and_finds_its_lines_of_an_output(write):
    part = read_test_set(write("a.en", ENGLISH), write("a.de", GERMAN), write("b.de", GERMAN[::-1]))[2:][:3]
    assert (list(part), part.languages) == (list(zip(ENGLISH, GERMAN, strict=True))[2:5], ("en", "de"))
    assert part.references[1] == tuple(GERMAN[::-1][2:5])
    found = evaluate([Output("whole", GERMAN), Output("part", GERMAN[2:5])], part)
    assert [system.translations for system in found.systems] == [tuple(GERMAN[2:5])] * 2
    assert found.test_set.size() == "sentences 3 to 5 of 8 with 2 references"


def test_an_output_may_have_a_line_for_each_row_of_a_table_or_for_each_pair(write):
    test_set = read_test_set(write("a.tsv", ["en\tde", "One.\tEins.", "Two.\t", "Three.\tDrei."]))
    assert test_set.aligned(["1", "2", "3"], "x") == test_set.aligned(["1", "3"], "x") == ("1", "3")
    with pytest.raises(InputError, match="x has 4 lines, but the test set has 2 sentences, in 3 rows"):
        test_set.aligned(["1"] * 4, "x")


@pytest.mark.parametrize("source", [None, "a.en"])
def test_a_short_second_reference_is_refused_with_both_counts(write, source):
    with pytest.raises(InputError, match=r"8 lines but .*short\.de has 7"):
        read_test_set(source and write(source, ENGLISH), write("a.de", GERMAN), write("short.de", GERMAN[1:]))


def test_blank_lines_at_the_end_of_any_file_shift_nothing(write):
    padded = [*GERMAN, "", ""]
    test_set = read_test_set(write("a.en", [*ENGLISH, "", ""]), write("a.de", padded), write("b.de", padded[:-1]))
    assert [len(each) for each in test_set.references] == [9, 9]
    assert test_set.aligned(padded, "x") == test_set.aligned(GERMAN, "x") == (*GERMAN, "")
    with pytest.raises(InputError, match="7 lines"):
        test_set.aligned(GERMAN[1:], "x")


def test_blank_references_alone_are_no_test_set(write):
    with pytest.raises(InputError, match="no sentence pair"):
        read_test_set(write("a.en", ["One.", "Two."]), write("a.de", [" ", " "]))
