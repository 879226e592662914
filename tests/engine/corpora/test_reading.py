import bz2
import gzip
import lzma
import os
import subprocess
import sys
import tracemalloc
import unicodedata
from pathlib import Path

import pytest

from engine.corpora.reading import CorpusReport, CorpusSpec, read_pairs
from engine.system.errors import InputError

ROOT = Path(__file__).parents[3]
DATA = ROOT.parent / "shared" / "data"


@pytest.fixture
def spec(tmp_path):
    def spec(texts, **options):
        for name, text in texts.items():
            packer = {".gz": gzip, ".bz2": bz2, ".xz": lzma}.get(Path(name).suffix)
            (tmp_path / name).write_bytes(packer.compress(text.encode()) if packer else text.encode())
        return CorpusSpec(files=[tmp_path / name for name in texts], **options)

    return spec


def test_aligned_files_stay_aligned_past_empty_sides(spec):
    texts = {
        "a.en": "A  cat.\r\n\nRed\rcar\nGo.\n\n\ufeffEnd",
        "a.de.gz": "Katze\nHund\nRot\u2028es\n \n\nEnde\n",
    }
    report = CorpusReport()
    assert list(read_pairs(spec(texts), report)) == [
        ("A cat.", "Katze"),
        ("Red car", "Rot es"),
        ("End", "Ende"),
    ]
    assert report.dropped == {"empty source": 1, "empty target": 1, "both sides empty": 1}
    assert (report.read, report.kept, report.languages) == (6, 3, ("en", "de"))


@pytest.mark.parametrize(
    "texts",
    [
        {"a.en.bz2": "A cat.\n", "a.de.xz": "Eine Katze.\n"},
        {"a.csv.bz2": 'en,de\n"A cat.",Eine Katze.\n'},
        {"a.jsonl.xz": '{"en": "A cat.", "de": "Eine Katze."}'},
    ],
)
def test_format_and_languages_are_seen_through_any_packing(spec, texts):
    report = CorpusReport()
    assert list(read_pairs(spec(texts), report)) == [("A cat.", "Eine Katze.")]
    assert report.languages == ("en", "de")


def test_blank_lines_at_the_end_of_one_file_shift_nothing(spec):
    assert list(read_pairs(spec({"a.en": "a\nb\n\n \n", "a.de": "c\nd"}))) == [("a", "c"), ("b", "d")]
    with pytest.raises(InputError, match="4 lines but"):
        next(read_pairs(spec({"a.en": "a\n\nb\n\n", "a.de": "c\nd\n\n"})))


def test_unequal_files_are_refused_before_the_first_pair(spec):
    with pytest.raises(InputError, match=r"a\.en has 1,000 lines but .*a\.de has 999"):
        next(read_pairs(spec({"a.en": "a\n" * 1000, "a.de": "b\n" * 999})))


@pytest.mark.parametrize(
    ("names", "given", "found"),
    [(["a.src", "a.tgt"], None, None), (["a.txt", "b.txt"], ("en", "th"), ("en", "th"))],
)
def test_languages_are_not_guessed_from_other_suffixes(spec, names, given, found):
    report = CorpusReport()
    list(read_pairs(spec(dict.fromkeys(names, "a\n"), languages=given), report))
    assert report.languages == found


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ({}, {}, "0 files"),
        ({"a": "a", "b": "b", "c": "c"}, {}, "3 files"),
        ({"a.tsv": ""}, {}, "is empty"),
        ({"a.en": "One, two.\nThree, four.\n"}, {}, "other language's file"),
        ({"a.tsv": "a\tb\n", "b.tsv": "c\td\n"}, {}, "Give it alone"),
        ({"a.en": "a\rb\rc\n", "a.de": "d\re\rf\n"}, {}, "carriage return"),
        ({"a.ods": "PK"}, {}, "Save it as .xlsx"),
        ({"a.xlsx.gz": "PK"}, {}, "Unpack it"),
        ({"a.tar.gz": "x"}, {}, "Unpack it"),
        ({"a.tar.xz": "x"}, {}, "Unpack it"),
        ({"a.en": "a", "a.de": "b"}, {"languages": ("de", "en")}, "source file first"),
    ],
)
def test_what_is_no_corpus_is_refused(spec, texts, options, message):
    with pytest.raises(InputError, match=message):
        next(read_pairs(spec(texts, **options)))


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_an_aligned_pipe_is_refused_rather_than_read_as_empty(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="read twice"):
        next(read_pairs(CorpusSpec(files=[tmp_path / "pipe"] * 2)))


def test_memory_stays_flat(spec):
    corpus = spec({"a.tsv": f"{'a' * 400}\t{'b' * 400}\n" * 5000})
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_pairs(corpus)) == 5000
        assert tracemalloc.get_traced_memory()[1] < corpus.files[0].stat().st_size / 3
    finally:
        tracemalloc.stop()


def test_reading_needs_no_torch():
    code = "import sys, engine.corpora.reading; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "False"


@pytest.mark.skipif(not DATA.is_dir(), reason="the real corpora are not in shared/data beside the checkout")
@pytest.mark.parametrize(
    ("names", "kept", "languages"),
    [
        (["tatoeba/en-th.tsv"], 4158, None),
        (["tatoeba/en-zh.tsv.gz"], 29155, None),
        (["hansards/en-fr.txt"], 224, None),
        (["tmx/tico19.en-fr.tmx.gz"], 3071, ("en", "fr")),
        (["multi30k/raw/train.en.gz", "multi30k/raw/train.de.gz"], 29000, ("en", "de")),
        (["wmt14/en-fr.en", "wmt14/en-fr.fr"], 3003, ("en", "fr")),
    ],
)
def test_real_corpora_need_no_options(names, kept, languages):
    report = CorpusReport()
    pairs = list(read_pairs(CorpusSpec(files=[DATA / name for name in names]), report))
    assert (len(pairs), report.kept, report.languages) == (kept, kept, languages)
    assert not any("CC-BY" in side or "\ufeff" in side for side in pairs[0])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "Übersetzung\tQuelle\nWir müssen 간다.\tCafé\n"),
        ("a.jsonl", '{"fr": "Café", "de": "Wir müssen 간다."}\n'),
        (
            "a.tmx",
            '<tmx><body><tu><tuv xml:lang="fr"><seg>Café</seg></tuv>'
            '<tuv xml:lang="de"><seg>Wir müssen 간다.</seg></tuv></tu></body></tmx>',
        ),
    ],
)
def test_a_corpus_in_nfd_reads_as_in_nfc(read, name, content):
    assert read(name, unicodedata.normalize("NFD", content))[0] == [("Café", "Wir müssen 간다.")]
