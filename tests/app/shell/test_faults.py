"""Each fault is named in place, the text stays, and the window goes on working."""

import errno
import shutil
import threading

import pytest
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QDropEvent

from engine.store import loading
from tests.app.driving import click, enter
from tests.builders import write_random_model

TEXT = "Tom has a dog."


def assert_usable(window):
    assert window.translate.editors.source.text == TEXT
    enter(window, "We eat.")
    assert window.document.translation.source == "We eat." and window.inspection.attention is not None


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def window(window):
    enter(window, TEXT)
    return window


@pytest.mark.parametrize("keep", [0.5, 0.001])
def test_cut_off_weights(window, tmp_path, keep):
    weights = write_random_model(tmp_path / "cut") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[: int(keep * weights.stat().st_size)])
    window.model.open(str(weights.parent))
    window.settle()
    assert f"{weights} is cut off or damaged" in window.loading.notice.text
    assert window.model.current.name == "starter"
    assert_usable(window)


def test_a_model_deleted_while_in_use_goes_on(window, tmp_path):
    folder = write_random_model(tmp_path / "gone")
    window.model.open(str(folder))
    window.settle()
    shutil.rmtree(folder)
    assert_usable(window)
    assert window.model.current.name == "gone"


def test_a_checkpoint_pruned_while_it_is_read(window, tmp_path, monkeypatch):
    folder = write_random_model(tmp_path / "step-0000010")
    read = loading.read_tensors
    monkeypatch.setattr(loading, "read_tensors", lambda path: (shutil.rmtree(folder), read(path))[1])
    window.model.open(str(folder))
    window.settle()
    assert f"{folder / 'model.safetensors'} is missing" in window.loading.notice.text
    assert_usable(window)


def test_out_of_memory(window, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("engine.search.decoder.beam_steps", raising(RuntimeError("CUDA out of memory.")))
        window.model_bar.search.beam.setValue(9)
        window.settle()
        assert "ran out of memory. Try a narrower beam" in window.translate.problems.notice.text
        assert not window.translate.candidates.table.rows  # they would be those of the last search
    assert_usable(window)
    assert not window.translate.problems.notice.text


@pytest.mark.parametrize(("code", "cause"), [(errno.ENOSPC, "No space left"), (errno.EROFS, "Read-only file system")])
def test_a_disk_that_takes_nothing(window, tmp_path, saving_to, monkeypatch, qtbot, code, cause):
    earlier = saving_to(tmp_path / "out.txt")
    earlier.write_text("earlier")
    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.write_text", raising(OSError(code, cause)))
        patch.setattr("pathlib.Path.write_bytes", raising(OSError(code, cause)))
        window.translate.files.ask_to_save()
        window.settle()
        assert cause in window.translate.files.activity.notice.text
        window.choose_theme("dark")
        qtbot.waitUntil(lambda: cause in window.status.currentMessage())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"] == [earlier.read_text()]
    assert_usable(window)


@pytest.mark.parametrize("job", ["page", "file", "evaluation"])
def test_closing_ends_any_job(window, tmp_path, qtbot, job):
    lines = [f"Tom has {number} dogs." for number in range(20_000)]
    source = tmp_path / "in.tsv"
    source.write_text("".join(f"{line}\t{line}\n" for line in lines))
    if job == "page":
        window.translate.editors.source.replace_text("\n".join(lines[:3000]))
    elif job == "file":
        window.translate.files.translate_file(source, tmp_path / "out.txt")
    else:
        window.show_page("evaluate")
        window.evaluate.test_set.set_files(source)
        window.evaluate.any_language.setChecked(True)
        window.settle()
        click(window.evaluate.evaluate_button)
    qtbot.wait(700)
    assert window.bridge.busy
    window.close()
    qtbot.waitUntil(lambda: not any(t.name.startswith(("models", "lane")) for t in threading.enumerate()))
    assert list(tmp_path.iterdir()) == [source]


def test_a_dropped_file_is_read_like_any_other(window, tmp_path):
    def drop(path):
        dropped = QMimeData()
        dropped.setUrls([QUrl.fromLocalFile(path)])
        button = Qt.MouseButton.LeftButton
        keys = Qt.KeyboardModifier.NoModifier
        window.translate.dropEvent(QDropEvent(QPoint(), Qt.DropAction.CopyAction, dropped, button, keys))
        window.settle()

    path = tmp_path / "ข้อความ #1 ü.txt"
    path.write_bytes("Café.\r\n".encode("windows-1252"))
    drop(path)
    assert "the Encoding setting" in window.translate.files.activity.notice.text
    assert window.translate.editors.source.text == TEXT
    path.write_bytes("Café.\r\n".encode("utf-16"))
    drop(path)
    assert window.translate.editors.source.text.strip() == "Café."
