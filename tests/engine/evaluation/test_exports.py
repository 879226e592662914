import csv
import json
import shlex
import shutil
from dataclasses import replace

import html5lib
import pytest

from engine import Glossary, Output, SearchOptions, Translator, evaluate, read_test_set, sweep
from engine.system.errors import SettingError
from tests.engine.evaluation.texts import ENGLISH, GERMAN, garbled

MARKUP = '</td><script>alert("x")</script><img src=x> {{ 7 * 7 }} &amp;'
SEARCH = SearchOptions(beam=2, alpha=1.0, length_rule="power", extra_length=4)


@pytest.fixture
def test_set(write):
    return read_test_set(write("a.en", ENGLISH), write("a.de", GERMAN), write("b.de", garbled(GERMAN, 0.2)))[:6]


@pytest.fixture
def model(tiny_model):
    return Translator(tiny_model, device="cpu", precision="float32", raw=True)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_json_alone_is_enough_to_repeat_a_result(model, test_set, tmp_path):
    (first,) = json.loads(json.dumps(evaluate([model], test_set, SEARCH).to_json(sentences=True)))
    setup, files = first["setup"], first["test_set"]
    translator = Translator(
        setup["models"],
        setup["target_language"],
        source=setup["source_language"],
        **{name: setup[name] for name in ("device", "precision", "raw", "task", "prompt")},
    )
    search = SearchOptions(**{name: setup["search"][name] for name in ("beam", "alpha", "length_rule", "extra_length")})
    again = read_test_set(files["source"], *files["reference_files"])[slice(*files["part"].values())]
    (second,) = json.loads(json.dumps(evaluate([translator], again, search).to_json(sentences=True)))
    assert search == SEARCH
    assert second | {"seconds": 0} == first | {"seconds": 0}


def test_a_changed_test_set_has_another_digest(test_set, write):
    changed = read_test_set(write("a.en", ENGLISH), write("a.de", GERMAN), write("b.de", GERMAN))[:6]
    assert changed.described().sha256 != test_set.described().sha256


@pytest.mark.parametrize("name", ["a.csv", "a.html", "sweep.csv", "printed"])
def test_every_form_holds_the_record(model, tiny_model, test_set, tmp_path, name):
    found = sweep(model, test_set, [2], [1.0], SEARCH) if "sweep" in name else evaluate([model], test_set, SEARCH)
    found.save(tmp_path / name)
    text = "\n".join(found.summary()) if name == "printed" else (tmp_path / name).read_text("utf-8")
    facts = "English to German", "length rule power", "float32 on cpu", "raw", "sentences 1 to 6 of 8", "nrefs:2"
    assert [each for each in (*facts, tiny_model.name, "b.de") if each not in text] == []


@pytest.mark.parametrize("name", ["a.csv", "a.html", "a.json", "sweep.csv", "sweep.json"])
def test_nothing_that_is_saved_names_the_users_folders(tiny_model, write, tmp_path, monkeypatch, name):
    private = tmp_path / "Acme merger"
    folder = shutil.copytree(tiny_model, private / "model")
    for file in (write("a.en", ENGLISH), write("a.de", GERMAN), write("old.de", garbled(GERMAN, 0.2))):
        file.rename(private / file.name)
    monkeypatch.chdir(tmp_path)
    test_set = read_test_set("Acme merger/a.en", private / "a.de")
    model = Translator(folder, device="cpu", precision="float32", raw=True)
    model.name = f"{folder} + Acme merger/model"
    command = shlex.join(["beamscope", "-m", str(folder), "-m", "org/hub-name", "--source=Acme merger/a.en"])
    if "sweep" in name:
        found = sweep(model, test_set[:2], [1], [1.0], SEARCH)
        found.command = command
    else:
        found = evaluate([model, Output.read(private / "old.de")], test_set, SEARCH, count_errors=False)
        found = replace(found, command=command, warnings=(f"It can't be compared. {private}/base is gone.",))
        found.compare()
    found.save(tmp_path / name)
    text = (tmp_path / name).read_text("utf-8")
    assert [each for each in ("Acme", "merger", tmp_path.name) if each in text] == []
    assert "-m model -m org/hub-name --source=a.en" in text and ("sweep" in name or "base is gone" in text)


def test_a_glossary_and_a_memory_are_recorded(tiny_model, test_set, write):
    glossary = Glossary([("cat", "Katze")])
    translator = Translator(tiny_model, device="cpu", glossary=glossary, memory=write("m.tsv", ["A dog.\tEin Hund."]))
    setup = evaluate([translator], test_set[:1], SEARCH, count_errors=False).systems[0].setup
    assert glossary.digest in setup.glossary and setup.memory.startswith("1 ")


def test_a_table_has_a_column_for_each_system_and_reference(test_set, tmp_path):
    evaluate([Output("same", GERMAN), Output("same", garbled(GERMAN, 0.5))], test_set).save(tmp_path / "a.csv")
    rows = rows_of(tmp_path / "a.csv")
    assert [row["same #2"] for row in rows] == garbled(GERMAN, 0.5)[:6]
    assert [row["reference 2"] for row in rows] == garbled(GERMAN, 0.2)[:6]


def test_a_sweep_is_saved_point_by_point(model, test_set, tmp_path):
    points = sweep(model, test_set, (1, 2), (0.0,), SEARCH)
    points.save(tmp_path / "a.csv")
    points.save(tmp_path / "a.json")
    expected = [(point.beam, point.chrf) for point in points]
    assert [(int(row["beam"]), float(row["chrf"])) for row in rows_of(tmp_path / "a.csv")] == expected
    saved = json.loads((tmp_path / "a.json").read_bytes())
    assert [(each["setup"]["search"]["beam"], each["chrf"]) for each in saved] == expected
    with pytest.raises(SettingError, match="no HTML report"):
        points.save(tmp_path / "a.html")


def test_the_report_is_one_valid_page_in_which_text_stays_text(write, tmp_path):
    sources, references = ([f"{MARKUP} {side}", *lines] for side, lines in (("source", ENGLISH), ("reference", GERMAN)))
    test_set = read_test_set(write("<b>.en", sources), write("<b>.de", references))
    found = evaluate([Output(f"{MARKUP} name", references), Output("other", garbled(references, 0.4))], test_set)
    found.save(tmp_path / "a.html")
    page = html5lib.HTMLParser(strict=True, namespaceHTMLElements=False).parse((tmp_path / "a.html").read_bytes())
    assert {"script", "img", "b", "link", "a"}.isdisjoint(each.tag for each in page.iter())
    assert not [each for each in page.iter() if {"src", "href"} & set(each.attrib)]
    cells = {each.text for each in page.iter() if each.tag in ("td", "p")}
    differences = found.differences()
    shown = [sources[0], references[0], f"{MARKUP} name", *found.verdicts(), differences.first_ngrams[0].text]
    shown += [cell for group in differences.groups().values() for each in group for cell in each.cells()]
    assert [each for each in shown if each not in cells] == []
