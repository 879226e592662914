import json
import shutil
from functools import partial

import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from typer.testing import CliRunner

from app.cli import cli
from app.pages.models import languages_of
from engine import export
from engine.models.families.bert import BertConfig
from engine.service.worker import IOJob
from engine.store import hub
from engine.store.card import Generation, ModelCard, read_card
from engine.store.locate import describe
from resources import STARTER
from tests.app.driving import click, enter, shown
from tests.engine.causal_peers import write_causal


def test_the_starter_is_listed_with_its_facts(window):
    window.show_page("models")
    name, languages, shape, megabytes, licence = shown(window.models.installed)[0]
    assert (name, languages, licence) == ("starter", "English → German", "cc-by-2.0")
    assert shape == "Transformer, 4 + 3 layers, 4 heads, width 192"
    assert int(megabytes) <= 10


def test_a_model_that_doesnt_translate_is_listed_as_such():
    summariser = ModelCard(name="mine", config=read_card(STARTER).config, summary=Generation())
    assert languages_of(summariser) == "summarises a text"
    bert = BertConfig(vocab_size=400, d_model=32, encoder_layers=2, heads=4, d_ff=48, pad_id=0)
    encoder = ModelCard(name="google-bert/bert-base-uncased", config=bert)
    assert languages_of(encoder) == "English; encoder only"


def test_an_opened_folder_is_listed_joins_an_ensemble_and_may_vanish(window, tmp_path):
    window.show_page("models")
    page = window.models
    copy = shutil.copytree(STARTER, tmp_path / "a copy")
    page.name.setText(f'"{copy}"')
    QTest.keyClick(page.name, Qt.Key.Key_Return)
    window.settle()
    enter(window, "We eat.")
    alone = window.document.candidate
    assert window.preferences.opened_models == [str(copy)]

    window.show_page("models")
    for row in (0, 1):
        page.installed.model().setData(page.installed.model().index(row, 0), True, Qt.ItemDataRole.CheckStateRole)
    click(page.together)
    window.settle()
    assert window.model.current.choice.models == ("starter", str(copy))
    assert window.document.candidate.text == alone.text
    assert abs(window.document.candidate.score - alone.score) < 1e-4

    shutil.rmtree(copy)
    enter(window, "You sing.")
    assert window.inspection.attention.source.text == "You sing."


@pytest.mark.parametrize("is_in_use", [True, False], ids=["in use", "open lately"])
def test_a_downloaded_model_is_closed_and_deleted_after_its_size_is_shown(
    window, tiny_model, tmp_path, monkeypatch, is_in_use
):
    def mapped():
        return [each.path for each in psutil.Process().memory_maps() if each.path.startswith(str(tmp_path))]

    def delete_as_windows_does(name, delete=hub.delete):
        assert not mapped()
        delete(name)

    monkeypatch.setattr(hub, "delete", delete_as_windows_does)
    home = tmp_path / "cache" / "models--someone--tiny"
    export(tiny_model, home / "snapshots" / ("1" * 40))
    (home / "refs").mkdir()
    (home / "refs" / "main").write_text("1" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(home.parent))
    window.show_page("models")
    page = window.models
    assert not page.delete.isEnabled()  # the starter is selected
    window.model.open("someone/tiny")
    enter(window, "A dog runs.")
    if not is_in_use:
        window.model.open("starter")
        window.settle()
        page.installed.select(1)
        page.installed.picked.emit(1)
    assert mapped()
    click(page.delete)
    window.settle()
    assert page.question.text().startswith("Delete someone/tiny, and free 0.2 MB?")
    assert home.exists()
    click(next(each for each in page.question.buttons() if each.text() == "Delete"))
    window.settle()
    assert not home.exists()
    assert [row[0] for row in shown(page.installed)] == ["starter"]
    assert window.model.current.choice.models == ("starter",)


def test_a_model_that_was_just_installed_is_the_one_that_use_takes(window, tiny_model):
    window.show_page("models")
    page = window.models
    window.preferences.opened_models.append(str(tiny_model))
    page.downloading.start(IOJob(partial(describe, str(tiny_model))))
    window.settle()
    window.library.refresh()
    window.settle()
    click(page.use)
    window.settle()
    assert window.model.current.choice.models == (str(tiny_model),)


@pytest.mark.parametrize("own", [{}, {"do_sample": True, "temperature": 0.7, "top_p": 0.6, "repetition_penalty": 1.3}])
def test_a_models_own_settings_give_the_same_text_in_the_window_and_on_the_command_line(window, tmp_path, own):
    folder = write_causal(tmp_path, "gpt2")
    (folder / "generation_config.json").write_text(json.dumps(own | {"max_new_tokens": 12}))
    window.model.open(str(folder))
    enter(window, "A dog")
    options = window.model.options
    found = options.beam, options.sample, options.temperature, options.top_k, options.top_p, options.repetition_penalty
    assert found == ((1, True, 0.7, 50, 0.6, 1.3) if own else (1, False, 1, 0, 1, 1))
    printed = CliRunner().invoke(cli, ["translate", "-m", str(folder), "--device", "cpu"], "A dog").stdout
    assert printed == window.translate.editors.output.text + "\n"
