import pytest
from lxml import etree

from engine.documents.exports import export_memory
from engine.memory.store import Memory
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
