"""Two models in a row. The first is a script that knows a little French, and the second is the starter."""

import json
import shutil

import pytest

from engine import BeamscopeError, Glossary, GlossaryEntry, Memory, Pivot, SearchOptions, Translator, inspect
from engine.search.results import Hypothesis, SearchResult
from engine.service import requests
from engine.service.handlers import answer
from engine.service.open_models import OpenModels
from engine.service.passages import translate_passages
from engine.service.worker import Job
from engine.system.runtime import Runtime
from engine.translation import pipeline
from engine.translation.completion import next_word
from resources import STARTER

ENGLISH = {
    "Tom a un chien.": "Tom has a dog.",
    "Il est vieux.": "It is old.",
    "Tom a X1.": "Tom has X1.",
    "Il a 31 ans.": "He is old.",
    "chien": "The dog.",
}


@pytest.fixture(scope="module")
def french(tmp_path_factory):
    folder = shutil.copytree(STARTER, tmp_path_factory.mktemp("pivot") / "french")
    card = json.loads((folder / "model.json").read_text("utf-8"))
    card |= {"name": "french", "source_language": "fr", "prompts": {"en": ""}}
    card["config"]["max_tokens"] = 300  # by which the script knows it
    (folder / "model.json").write_text(json.dumps(card), "utf-8")
    return folder


@pytest.fixture(scope="module")
def starter():
    return Translator(device="cpu", precision="float32")


@pytest.fixture(autouse=True)
def script(starter, monkeypatch):
    search, tokenizer = pipeline.search_batches, starter.decoding.tokenizer

    def scripted(model, inputs, *rest):
        if model.config.max_tokens != 300:
            yield from search(model, inputs, *rest)
            return
        for each in inputs:
            ids = tokenizer.encode_target(ENGLISH.get(tokenizer.decode(each.source).text, "He is old.")).ids
            yield {each.id: SearchResult((Hypothesis(ids, (0.0,) * len(ids), 0.0, 0.0, False),))}

    monkeypatch.setattr(pipeline, "search_batches", scripted)


@pytest.fixture(scope="module")
def pivot(french, starter):
    return Pivot(Translator(french, device="cpu", precision="float32"), starter)


def test_each_sentence_goes_through_english_and_the_layout_stays(pivot, starter):
    found = pivot.translate("- Tom a un chien. Il est vieux.\n\n42\n- Tom a {dogs}.", SearchOptions(n_best=2))
    expected = starter.translate("- Tom has a dog. It is old.\n\n42\n- Tom has {dogs}.", SearchOptions(n_best=2))
    assert (pivot.languages, found.text) == (("fr", "de"), expected.text)
    first = found.sentences[0]
    assert (first.source.text, first.source.model_text) == ("Tom a un chien.", "Tom has a dog.")
    assert first.candidates == expected.sentences[0].candidates


def test_the_checks_compare_the_source_with_the_result(pivot):
    (sentence,) = pivot.translate("Il a 31 ans.").sentences
    assert any(check.source_span == (5, 7) and check.kind in ("number", "protected") for check in sentence.checks)
    ((changed,),) = pivot.check_pairs([("Tom a 31 ans.", "Tom ist 13 Jahre alt.")])
    assert changed.kind == "number"


def test_a_glossary_a_memory_and_a_prefix_hold_for_the_whole_way(pivot):
    glossary = Glossary([("chien", "Köter"), GlossaryEntry(target="Katze", kind="avoid")], ("fr", "de"))
    memory = Memory()
    memory.add("Il est vieux.", "Er ist betagt.", ("fr", "de"))
    found = pivot.into("de", glossary=glossary, memory=memory).translate("Tom a un chien. Il est vieux.")
    assert (found.text, found.checks()) == ("Tom hat einen Köter. Er ist betagt.", [])
    assert pivot.translate("Tom a un chien.", prefix="Er").text.startswith("Er ")


def test_the_second_model_is_what_completes_and_is_inspected(pivot):
    assert next_word(pivot, "Tom a un chien.", "Tom hat einen ", SearchOptions()) == "Hund"
    assert inspect(pivot, "Tom a un chien.").source.text == "Tom has a dog."


def test_models_that_do_not_meet_in_english_are_refused(french, starter):
    with pytest.raises(BeamscopeError, match="can't translate to 'en'"):
        Pivot(starter, starter)
    first = Translator(french, device="cpu", precision="float32")
    with pytest.raises(BeamscopeError, match="can't translate from 'en'"):
        Pivot(first, first)


def test_the_window_and_the_command_name_the_first_model(french, capsys, tmp_path):
    from app.cli import cli

    models = OpenModels(Runtime("cpu", precision="float32"))

    def ask(request):
        return answer(Job(request, lambda job, report: None), models)

    opened = ask(requests.Load(requests.ModelChoice(("starter",), "de", via=str(french))))
    assert (opened.choice.source, opened.card.source_languages) == ("fr", ("fr",))
    (found,) = ask(requests.Translate(opened.choice, ("Tom a un chien.",), SearchOptions())).translations
    assert found.text == "Tom hat einen Hund."
    (tmp_path / "a.html").write_text("<p>Tom a un <b>chien</b>.</p>", "utf-8")
    cli(
        ["translate", "--via", str(french), "-i", str(tmp_path / "a.html"), "-o", str(tmp_path / "b.html")],
        standalone_mode=False,
    )
    written = (tmp_path / "b.html").read_text("utf-8")
    assert "<b>" in written and "Tom hat einen Hund." in written.replace("<b>", "").replace("</b>", "")


def test_the_server_gets_no_word_links_from_the_wrong_model(french, starter):
    passage = requests.Passage("Tom a un chien.", wants_links=True)
    pivot = Pivot(Translator(french, device="cpu", precision="float32"), starter)
    assert translate_passages(pivot, [passage], lambda *_: None) == [("Tom hat einen Hund.", ())]
