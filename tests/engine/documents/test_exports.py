import pytest
from lxml import etree

from engine.corpora.reading import CorpusSpec, read_pairs
from engine.corpora.spec import CorpusReport
from engine.documents.exports import Bilingual, export_memory, export_work
from engine.formats.base import Unit
from engine.memory.store import Memory, open_memory
from engine.system.errors import InputError

EN_DE = "en", "de"


def test_an_exported_memory_gives_the_same_exact_matches(tmp_path):
    memory = Memory()
    memory.add("Salt & <pepper>", "Salz & <Pfeffer>", EN_DE)
    (tmp_path / "old.tsv").write_text("Salt & <pepper>\tGewürze\nA nut.\tEine Nuss.\n", encoding="utf-8")
    memory.import_corpus(tmp_path / "old.tsv", EN_DE)
    export_memory(memory, tmp_path / "a.tmx", ("English", "German"))
    other = Memory()
    assert other.import_corpus(tmp_path / "a.tmx") == 3
    assert other.exact("Salt & <pepper>", EN_DE).target == "Salz & <Pfeffer>"


def test_tags_come_back_from_an_export(tmp_path):
    memory = Memory()
    memory.add("<4>Turn</4> it<5/>", "Es<5/> <4>drehen</4>", EN_DE)
    export_memory(memory, tmp_path / "a.tmx", EN_DE)
    other = Memory()
    other.import_corpus(tmp_path / "a.tmx")
    assert other.exact("<1>Turn</1> it<2/>", EN_DE).target == "Es<2/> <1>drehen</1>"


def test_tags_become_codes_even_in_a_sentence_cut_from_a_paragraph(tmp_path):
    memory = Memory()
    memory.add("So.</4> <7>Turn</7> it <9>now", "So.</4> <9>Jetzt <7>drehen</7>", EN_DE)
    export_memory(memory, tmp_path / "a.tmx", EN_DE)
    source, target = etree.parse(tmp_path / "a.tmx").iter("seg")
    assert [(code.tag, code.get("x")) for code in source] == [("ph", "1"), ("bpt", "2"), ("ept", None), ("ph", "3")]
    assert [(code.get("x"), code.tail) for code in target] == [
        ("1", " "),
        ("3", "Jetzt "),
        ("2", "drehen"),
        (None, None),
    ]


def test_the_memory_is_not_overwritten_by_its_export(tmp_path):
    with Memory(tmp_path / "named.tmx") as memory, pytest.raises(InputError, match="would be lost"):
        export_memory(memory, memory.path, EN_DE)


@pytest.mark.parametrize("suffix", ["tmx", "xlf", "csv", "tsv"])
def test_every_export_reads_back_as_the_same_entries(tmp_path, suffix):
    languages = "en", "pt-BR"
    memory = Memory()
    for source in ("- Where is Tom?", "=1+1", "'=quoted", "'tis so", '"Yes," <1>he</1> said.<2/>', "@home & <b>"):
        memory.add(source, source.upper(), languages)
    for context, target in (("verb", "Abrir"), ("-state", "Aberto")):
        memory.in_context(context).add("Open", target, languages)
    (tmp_path / "old.tsv").write_text("The bus.\tO ônibus.\n", encoding="utf-8")
    memory.import_corpus(tmp_path / "old.tsv", languages)
    expected = {(*entry[1:3], *entry[4:]) for entry in memory.entries(languages)}
    memory.add("The bus.", "O autocarro.", ("en", "pt-PT"))
    export_memory(memory, tmp_path / f"a.{suffix}", languages)
    other = Memory()
    other.import_corpus(tmp_path / f"a.{suffix}")
    assert {(*entry[1:3], *entry[4:]) for entry in other.entries(languages)} == expected


@pytest.mark.parametrize("suffix", ["tmx", "xlf", "csv", "tsv", "csv.gz"])
def test_drafts_are_left_out_of_a_memory_and_counted(tmp_path, suffix):
    units = [Unit("1", "We eat.", "Wir essen."), Unit("2", "It rains.", "Es schüttet.", confirmed=True)]
    export_work(Bilingual("a.md", "en", "de", units), tmp_path / f"u.{suffix}")
    report = CorpusReport()
    memory = open_memory(tmp_path / f"u.{suffix}", EN_DE, report)
    assert [entry.target for entry in memory.entries(EN_DE)] == ["Es schüttet."]
    assert report.dropped == {"a draft that nobody has confirmed": 1}


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@pytest.mark.parametrize("languages", [EN_DE, ("", "")])
@pytest.mark.parametrize("texts", [["Open"], ["- Where is Tom?", '"No," he said.', "=1+1", "'tis so"]])
def test_a_table_of_drafts_reads_as_a_corpus_with_the_same_text(tmp_path, suffix, languages, texts):
    path = tmp_path / f"u.{suffix}"
    export_work(Bilingual("a.md", *languages, [Unit(text, text, text.upper()) for text in texts]), path)
    assert list(read_pairs(CorpusSpec(files=[path]))) == [(text, text.upper()) for text in texts]
    with pytest.raises(InputError, match="a draft that nobody has confirmed"):
        open_memory(path, EN_DE)


def test_a_translated_catalogue_imports_without_its_fuzzy_messages(tmp_path):
    path = tmp_path / "de.po"
    path.write_text(
        'msgid ""\nmsgstr "Language: de_AT\\n"\n\nmsgctxt "verb"\nmsgid "Open"\nmsgstr "Aufmachen"\n\n'
        '#, fuzzy\nmsgid "Close"\nmsgstr "Nah"\n\nmsgid "Save"\nmsgstr ""\n'
    )
    assert [entry[1:] for entry in open_memory(path, EN_DE).entries(EN_DE)] == [
        ("Open", "Aufmachen", False, "verb", "de-AT")
    ]
    with pytest.raises(InputError, match="German where French"):
        open_memory(path, ("en", "fr"))
