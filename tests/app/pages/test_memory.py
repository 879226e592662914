"""The translation memory in the real window."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import engine
from app import places
from app.pages.translate.editor.influence_table import influence_rows
from app.pages.translate.editor.marks import Marks
from app.preferences import load_preferences
from engine.files.versions import write_stored
from engine.memory.entry import Entry
from engine.service.requests import Translate
from engine.store.card import CARD_FILE, read_card
from engine.training.presets import make_settings
from engine.translation.results import Influence, Vote
from resources import STARTER
from tests.app.driving import click, click_row, enter, keys, rewrite, shown, states, translations, trigger

EN_DE = "en", "de"
FIRST = "Tom bought a new car."
CORRECTED = "Tom kaufte ein neues Fahrzeug."
NEXT = "Mary bought a new car."


def memory_file(name="My memory"):
    return places.memories().folder / f"{name}.db"


def stored(name="My memory", languages=EN_DE):
    with engine.Memory(memory_file(name), read_only=True) as memory:
        return [(entry.source, entry.target) for entry in memory.entries(languages)]


def correct(window, text=CORRECTED):
    rewrite(window, text)
    keys("Ctrl+Return")
    window.settle()


def open_tab(window, view="this segment"):
    tab = window.translate.memory
    window.translate.open(tab)
    tab.view.buttons[view].click()
    window.settle()
    return tab


def form(tab, menu_item=None):
    if menu_item:
        trigger(tab.managing.menu, menu_item)
    return QApplication.activeModalWidget()


def submit(window, dialog):
    dialog.ok.click()
    window.activateWindow()
    window.settle()


def import_pairs(window, path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
    window.translate.memory.managing.import_corpus(engine.CorpusSpec(files=[path]))
    window.settle()


def tips(window):
    marks = Marks(window.document, window.translate.checks).of_translation(window.document.segment)
    return {mark.span: mark.tip for mark in marks if "memory" in mark.tip}


def test_a_correction_reaches_later_segments_but_no_edit_until_it_is_deleted(window):
    enter(window, f"{FIRST} {NEXT} Tom sold a car. " + "It rains. " * 40 + "We bought a new car.")
    before = translations(window)
    window.document.editing.select(2)
    rewrite(window, "Mein Auto!")
    window.translate.editors.boxes.go_to(0)
    correct(window)
    after = translations(window)
    assert stored() == [(FIRST, CORRECTED)]
    assert "Fahrzeug" in after[1] and "Fahrzeug" in after[-1] and after[2] == "Mein Auto!"
    assert states(window)[:3] == ["confirmed", "machine", "edited"]

    tab = open_tab(window, "all entries")
    click_row(tab.browser.table, 0)
    click(tab.delete_button)
    window.settle()
    assert translations(window) == [CORRECTED, before[1], "Mein Auto!", *before[3:]]
    tab.restore()
    window.settle()
    assert translations(window) == after


def test_segments_in_sight_learn_first_and_the_rest_can_still_be_confirmed(window, monkeypatch):
    enter(window, "\n".join(f"Tom bought {number} cars." for number in range(2, 40)))
    window.translate.editors.show_as("rows")
    window.settle()
    asked = []
    submit_job = window.bridge.worker.submit

    def watched(job):
        if isinstance(job.request, Translate) and job.request.model.memory:
            asked.append(set(job.request.texts))
            assert not window.document.drafts.count_waiting()
        submit_job(job)

    monkeypatch.setattr(window.bridge.worker, "submit", watched)
    correct(window, "Tom kaufte 2 Fahrzeuge.")
    sources = [segment.source for segment in window.document.work.segments]
    in_sight = {sources[index] for index, _ in window.translate.editors.rows.in_sight}
    assert asked[0] == {sources[1]} and asked[1] <= in_sight | set(sources[:20])
    assert set().union(*asked) == set(sources[1:])


def test_it_outlasts_closing_at_once_and_the_switch_outlasts_a_restart(window, new_window):
    enter(window, f"{FIRST} {NEXT}")
    before = translations(window)[1]
    rewrite(window, CORRECTED)
    keys("Ctrl+Return")
    window.close()
    again = new_window(load_preferences()[0])
    again.model.open("starter")
    again.settle()
    assert "Fahrzeug" in translations(again)[1]
    open_tab(again).learning.click()
    again.settle()
    assert translations(again)[1] == before
    assert "Learning is off" in again.translate.memory.why.placeholder
    again.close()
    assert not load_preferences()[0].learning


def test_an_exact_match_says_so_and_can_still_be_inspected_or_overruled(window, tmp_path):
    import_pairs(window, tmp_path / "a.tsv", [("We eat.", "Mahlzeit!")])
    enter(window, "We eat.")
    page = window.translate
    page.show_mode("write")
    assert translations(window) == ["Mahlzeit!"] and states(window) == ["machine"]
    assert page.editors.rows.status_of(0).state == "100% match"
    assert shown(page.side.matches.table) == [["100%\nused", "We eat.\nMahlzeit!"]]
    page.show_mode("inspect")
    window.settle()
    assert "exact match" in tips(window)[0, 9]
    assert shown(page.candidates.table)[0][:2] == ["memory", "Mahlzeit!"]
    assert window.inspection.attention.target.text == "Mahlzeit!"
    click_row(page.candidates.table, 1)
    window.settle()
    assert translations(window) == [engine.Translator().translate("We eat.").text]


def test_a_close_match_shows_without_the_inspector_and_one_key_takes_it(window, tmp_path):
    pairs = [("The tank holds <1>5</1> litres of water.", "Der Tank fasst <1>5</1> l Wasser."), ("No.", "Nein.")]
    import_pairs(window, tmp_path / "a.tsv", [*pairs, ("The tank holds 9 litres.", "Der Tank fasst 9 l.")])
    enter(window, "The big tank holds 5 litres of water.\nIt rains.")
    keys("F9")
    strip = window.translate.side.matches
    assert strip.isVisible()
    (row,) = strip.table.listed
    assert row.texts[0] == "87%"
    assert [row.texts[1][slice(*mark.span)] for mark in row.marks[1:]] == ["<1>", "</1>", "big"]
    window.translate.editors.boxes.go_to(1)
    keys("Ctrl+M")  # before that segment's matches have come
    window.settle()
    assert states(window) == ["machine", "machine"]
    window.translate.editors.boxes.go_to(0)
    keys("Ctrl+M")
    window.settle()
    assert (translations(window)[0], states(window)[0]) == ("Der Tank fasst 5 l Wasser.", "edited")


def test_why_shows_the_voter_and_both_probabilities_and_its_entry_can_be_corrected(window):
    enter(window, f"{FIRST} {NEXT}")
    correct(window)
    tab = open_tab(window)
    place, row = next((place, row) for place, row in enumerate(tab.why.listed) if row.texts[0] == "Fahrzeug")
    _, without, with_memory, instead, example = row.texts
    assert float(without.strip("<%")) < 20 < 50 < float(with_memory.strip("%"))
    assert (instead, example, example[slice(*row.marks[0].span)]) == ("Auto", f"{CORRECTED}\n{FIRST}", "Fahrzeug")
    start = translations(window)[1].index("Fahrzeug")
    assert f"from {without} to {with_memory}" in tips(window)[start, start + 8]

    click_row(tab.why, place)
    click(tab.correct_button)
    dialog = form(tab)
    dialog.target.setPlainText(" ")
    dialog.ok.click()
    assert "both a source and a translation" in dialog.notice.text
    dialog.target.setPlainText("Tom kaufte ein neues\u00a0Auto.")
    submit(window, dialog)
    assert stored() == [(FIRST, "Tom kaufte ein neues\u00a0Auto.")]
    assert "Auto" in translations(window)[1]


def test_why_shows_a_long_voter_around_its_word():
    padding = "Es regnet heute. " * 6
    target = padding + CORRECTED
    vote = Vote(Entry(1, "It rains today. " * 6 + FIRST, target, True), (len(target) - 9, len(target) - 1), 0.5)
    rows = list(influence_rows(Influence((0, 8), 0.9, 0.1, "Auto", (vote,)), "Fahrzeug"))
    assert rows and all(row.texts[4].startswith("…") and len(row.texts[4]) < 190 for row in rows)
    assert all(row.texts[0] == row.texts[4][slice(*row.marks[0].span)] for row in rows)


def test_each_client_has_a_memory_of_its_own(window):
    enter(window, f"{FIRST} {NEXT}")
    correct(window)
    tab = open_tab(window)
    dialog = form(tab, "New")
    for name, problem in (("", "needs 1 to"), ("../a", "can't be"), ("NUL", "can't be"), ("my MEMORY", "already")):
        dialog.name.setText(name)
        dialog.ok.click()
        assert problem in dialog.notice.text
    dialog.name.setText("Müller & Co. v2.1")
    submit(window, dialog)
    assert tab.managing.chooser.currentText() == "Müller & Co. v2.1" and "Auto" in translations(window)[1]
    window.translate.editors.boxes.go_to(0)
    window.translate.segment.confirm()  # again
    window.settle()
    assert stored("Müller & Co. v2.1") == [(FIRST, CORRECTED)]
    submit(window, form(tab, "Delete"))
    assert [path.name for path in places.memories().folder.iterdir()] == ["My memory.db"]
    assert "“Müller & Co. v2.1” is gone" in tab.trouble.text and tab.managing.chooser.currentIndex() == -1
    tab.managing.chooser.textActivated.emit("My memory")
    window.settle()
    assert tab.count.text() == "1 entry, English to German" and "Fahrzeug" in translations(window)[1]


def test_an_edit_is_stored_under_the_language_that_it_was_written_in(window, t5_small):
    window.model.open(t5_small, language="de")
    enter(window, "We eat. It rains.")
    rewrite(window, "Wir speisen.")
    window.model.open(t5_small, language="fr")
    window.settle()
    keys("Ctrl+Return", "Ctrl+Return")
    window.settle()
    assert stored() == [("We eat.", "Wir speisen.")]
    assert stored(languages=("en", "fr")) == [("It rains.", translations(window)[1])]


@pytest.fixture(scope="module")
def any_source(tmp_path_factory):
    """A model that is told its source language."""
    folder = shutil.copytree(STARTER, tmp_path_factory.mktemp("any") / "model")
    write_stored(folder / CARD_FILE, read_card(folder).model_copy(update={"name": "any", "source_language": ""}))
    return str(folder)


def test_the_memory_is_that_of_the_chosen_source_language(window, any_source):
    window.model.open(any_source, source="fr")
    enter(window, "Nous mangeons.")
    correct(window, "Wir speisen.")
    assert stored(languages=("fr", "de")) == [("Nous mangeons.", "Wir speisen.")]
    window.document.autosave.start_anew()
    enter(window, "Nous mangeons.")
    assert translations(window) == ["Wir speisen."]


def test_a_fine_tuned_model_is_compared_from_the_memorys_source_language(window, any_source, tmp_path):
    tuning = window.translate.memory.tuning
    (tmp_path / "test.tsv").write_text("Nous mangeons.\tWir essen.\n")
    test_set = engine.CorpusSpec(files=[tmp_path / "test.tsv"], languages=("fr", "de"))
    config = engine.RunConfig(corpus=test_set, base_model=any_source, settings=make_settings("finetune"))
    tuning._compare((Path(any_source), config, test_set))
    window.settle()
    assert [(each.source, each.language) for each in tuning.comparing.request.models] == [("fr", "de")] * 2


def test_an_edit_keeps_its_source_language_through_a_restart(window, new_window, any_source, tmp_path, saving_to):
    enter(window, "We eat.")
    rewrite(window, "Wir speisen.")
    window.close()
    again = new_window(load_preferences()[0])
    again.model.open(any_source, source="fr")
    again.settle()
    again.translate.segment.confirm()
    export = saving_to(tmp_path / "work.tmx")
    again.translate.files.ask_to_export()
    again.settle()
    assert stored() == [("We eat.", "Wir speisen.")] and stored(languages=("fr", "de")) == []
    assert 'srclang="en"' in export.read_text()


def test_writing_over_an_edit_in_another_language_leaves_the_first_ones_entry(window, t5_small):
    window.model.open(t5_small, language="de")
    enter(window, "We eat.")
    correct(window, "Wir speisen.")
    window.model.open(t5_small, language="fr")
    window.settle()
    correct(window, "On dîne.")
    assert stored(languages=("en", "fr")) == [("We eat.", "On dîne.")]
    while translations(window) != ["Wir speisen."]:
        window.document.undo()
    window.settle()
    assert stored() == [("We eat.", "Wir speisen.")] and stored(languages=("en", "fr")) == []


def test_importing_searching_and_exporting(window, tmp_path, saving_to):
    tab = open_tab(window, "all entries")
    corpus = tmp_path / "a.csv"
    corpus.write_text("de,en\n" + "".join(f"{n} Käfer,{n} <b>beetles</b>\n" for n in range(250)), encoding="utf-8")
    dialog = form(tab, "Import")
    dialog.ok.click()
    assert "Choose a file" in dialog.notice.text
    dialog.corpus.set_files(corpus)
    submit(window, dialog)
    assert "New in My memory: 250." in tab.report.text
    assert shown(tab.browser.table)[0] == ["249 <b>beetles</b>", "249 Käfer", "imported"]
    click(tab.browser.older)
    window.settle()
    assert tab.browser.range.text() == "201 to 250 of 250"
    for text, count in (("17 KÄF", 3), ("117 <b>bee", 1), ("%", 0)):
        tab.browser.search.setText(text)
        window.settle()
        assert len(tab.browser.table.rows) == count
    exported = saving_to(tmp_path / "out.tmx")
    trigger(tab.managing.menu, "Export")
    window.settle()
    assert list(engine.read_pairs(engine.CorpusSpec(files=[exported]))) == stored()


def test_a_cancelled_or_failed_import_adds_nothing(window, tmp_path, qtbot):
    managing = open_tab(window).managing
    (tmp_path / "a.tsv").write_text("".join(f"{n} cats\t{n} Katzen\n" for n in range(200_000)))
    with qtbot.waitSignal(managing.importing._progressed):
        managing.import_corpus(engine.CorpusSpec(files=[tmp_path / "a.tsv"]))
    managing.activity.cancel_button.click()
    managing.import_corpus(engine.CorpusSpec(files=[tmp_path / "missing.tmx"]))
    window.settle()
    assert "missing.tmx" in managing.activity.notice.text
    assert window.bridge.close(timeout=60) and stored() == []


def test_what_another_program_stores_is_noticed(window, qtbot):
    enter(window, NEXT)
    with engine.Memory(memory_file()) as other:
        other.add(FIRST, CORRECTED, EN_DE)
    qtbot.waitUntil(lambda: "Fahrzeug" in translations(window)[0], timeout=60_000)


def test_two_windows_share_a_memory_even_once_one_has_deleted_it(window, new_window, qtbot):
    enter(window, f"{FIRST} {NEXT}")
    correct(window)
    other = new_window()
    other.model.open("starter")
    other.settle()
    assert other.translate.memory.state.opened.entries == 1
    other.translate.memory.state.delete()
    other.settle()  # and it has made an empty one of the same name
    window.translate.segment.confirm()
    window.settle()
    assert stored() == [(NEXT, translations(window)[1])] and not window.translate.memory.state.trouble
    qtbot.waitUntil(lambda: other.translate.memory.state.opened.entries == 1, timeout=60_000)


def test_a_locked_memory_holds_up_neither_the_window_nor_a_later_confirmation(window):
    enter(window, f"{FIRST} {NEXT}")
    with closing(sqlite3.connect(memory_file(), isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        rewrite(window, CORRECTED)
        keys("Ctrl+Return")
        rewrite(window, "Maria auch.")
        keys("Ctrl+Return")
        QTest.qWait(50)
        assert states(window) == ["confirmed", "confirmed"]
    window.settle()
    assert stored() == [(FIRST, CORRECTED), (NEXT, "Maria auch.")]


def test_a_memory_that_can_not_be_opened_says_so_and_loses_no_confirmation(new_window, qtbot):
    places.memories().folder.mkdir()
    memory_file().write_text("Not a database, though it is long enough to be one. " * 9)
    window = new_window()
    window.model.open("starter")
    enter(window, FIRST)
    rewrite(window, CORRECTED)
    window.translate.segment.confirm()
    window.settle()
    trouble = window.translate.memory.trouble
    assert trouble.isVisible() and "isn't a Beamscope memory" in trouble.text
    memory_file().unlink()
    qtbot.waitUntil(trouble.isHidden, timeout=60_000)
    assert stored() == [(FIRST, CORRECTED)]


def test_one_button_fine_tunes_and_compares_even_across_a_restart(window, new_window, tiny_model, tmp_path, qtbot):
    tab = open_tab(window)
    click(tab.tuning_bar.start_button)
    window.settle()
    assert "needs at least 50" in tab.tuning_bar.activity.notice.text
    window.model.open(str(tiny_model))
    window.model.set_options(beam=1)
    import_pairs(window, tmp_path / "a.tsv", [(f"{n} dogs run.", f"{n} Hunde rennen.") for n in range(60)])
    click(tab.tuning_bar.start_button)
    qtbot.waitUntil(lambda: tab.tuning.following.busy, timeout=60_000)
    window.close()

    again = new_window(load_preferences()[0])
    again.model.open(str(tiny_model))
    bar = open_tab(again).tuning_bar
    assert bar.verdict.text().startswith("BLEU on 6 pairs kept back"), bar.activity.notice.text
    (folder,) = places.known_runs()
    trained_on = {source for source, _ in engine.read_pairs(engine.Run(folder).read_config().corpus)}
    click(bar.see)
    evaluation = again.evaluate.evaluation
    assert len(trained_on) == 54 and trained_on.isdisjoint(evaluation.sources)
    assert [system.exact_matches for system in evaluation.systems] == [None, None]
    bar.use.click()
    again.settle()
    assert Path(again.model.current.choice.models[0]).is_relative_to(folder)
    assert again.preferences.memory_run == ""


def test_drafts_take_the_apostrophe_of_what_is_confirmed_in_their_document(window):
    enter(window, f"It's late. {NEXT}")
    asked = []
    window.document.drafts.selected.on_done(lambda result: asked.append(result.request.apostrophe))
    correct(window, "Jetzt ist’s spät.")
    assert asked[-1] == "’"
