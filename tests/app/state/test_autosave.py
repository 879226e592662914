"""Work is kept: through a close, a kill, a second window, and the opening of something else."""

import subprocess
import sys
from pathlib import Path

from app import places
from app.preferences import Preferences, load_preferences
from engine.documents.work_store import read_work
from engine.system.errors import InputError
from tests.app.driving import click, enter, keys, rewrite, states, translations

TEXT = "<b>x</b> 5\u00a0m². We eat."


def written(window):
    enter(window, TEXT)
    window.translate.editors.boxes.go_to(1)
    rewrite(window, "Wir speisen.")
    return window


def test_the_window_reopens_where_it_was(window, new_window):
    before = translations(written(window))
    window.close()
    again = new_window(load_preferences()[0])
    assert again.translate.editors.source.text == TEXT and again.document.editing.index == 1
    assert translations(again) == before and again.translate.editors.output.text == " ".join(before)


def test_the_text_of_the_first_releases_settings_becomes_a_work(new_window, qtbot):
    Preferences(text=TEXT).save()
    assert new_window(load_preferences()[0]).translate.editors.source.text == TEXT
    qtbot.waitUntil(lambda: bool(load_preferences()[0].work))
    assert read_work(places.work_folder() / load_preferences()[0].work).segmentation.text == TEXT


def test_two_windows_keep_their_own_work(window, new_window, tmp_path):
    written(window).document.autosave.save()
    second = new_window(load_preferences()[0])
    assert second.document.text == ""
    enter(second, "Another text.")
    second.document.autosave.open_file(places.work_folder() / window.preferences.work)
    second.settle()
    assert "another Beamscope window" in second.translate.files.activity.notice.text
    second.close()
    window.close()
    kept = [read_work(path) for path, _ in window.document.autosave.store.listed()]
    assert {work.segmentation.text: len(work.entries) for work in kept} == {TEXT: 1, "Another text.": 0}


def test_opening_a_file_is_undone_and_redone_and_opening_it_again_resumes(window, tmp_path):
    path = tmp_path / "page.html"
    path.write_text("<p>Tom has a dog.</p>")
    written(window).document.autosave.open_file(path)
    window.settle()
    assert window.translate.editors.shows_rows
    keys("Ctrl+Z")
    assert window.translate.editors.source.text == TEXT and translations(window)[1] == "Wir speisen."
    keys("Ctrl+Shift+Z")
    rewrite(window, "Meins.")
    for _ in range(2):
        keys("Ctrl+N")
        enter(window, "Something between.")
    window.document.autosave.open_file(path)
    window.settle()
    assert translations(window) == ["Meins."]


def test_examples_open_apart_from_the_users_text(window):
    page = written(window).translate
    first, second, *_ = page.editors.headings.examples.menu().actions()
    first.trigger()
    second.trigger()
    window.settle()
    assert page.editors.source.text == second.text() and page.example.isVisible()
    window.document.autosave.save()
    assert [about.title for _, about in window.document.autosave.store.listed()] == [" ".join(TEXT.split())]
    click(next(each for each in page.example.findChildren(type(page.editors.headings.confirm)) if each.isVisible()))
    assert page.editors.source.text == TEXT and states(window)[1] == "edited" and not page.example.isVisible()


def test_a_failing_save_is_said_and_made_up_for(window, monkeypatch):
    def fail(*_):
        raise InputError("The disk is full.")

    autosave = window.document.autosave
    with monkeypatch.context() as patch:
        patch.setattr("engine.documents.work_store.WorkFile.flush", fail)
        written(window)
        for text in ("Second.", "Third."):
            autosave.start_anew()
            enter(window, text)
        autosave.save()
        assert "isn't being saved. The disk is full." in window.translate.not_saved.text
    autosave.save()
    assert len(list(autosave.store.listed())) == 3 and not window.translate.not_saved.text


def test_a_damaged_work_is_named_and_left_alone(new_window):
    places.work_folder().mkdir()
    (places.work_folder() / "old.beamscope").write_bytes(b"not a database" * 20)
    window = new_window(Preferences(work="old.beamscope"))
    window.begin((), None, "")
    enter(window, "We eat.")
    window.close()
    assert "old.beamscope" in window.translate.files.activity.notice.text
    assert (places.work_folder() / "old.beamscope").read_bytes() == b"not a database" * 20


def test_a_kill_loses_at_most_the_last_two_seconds():
    script = Path(__file__).parents[3] / "scripts" / "kill_window.py"
    done = subprocess.run([sys.executable, script, "--kills", "2"], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "2 kills" in done.stdout, done.stdout + done.stderr
