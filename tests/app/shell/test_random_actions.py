"""Seeded random use of the real window. BEAMSCOPE_ACTIONS=10000 makes it the long version."""

import gc
import os
import random
import threading
from itertools import product

import psutil
import pytest
from huggingface_hub import constants
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from app.drawings.canvas import Canvas
from app.preferences import load_preferences
from app.shell.main_window import PAGES
from engine.system.runtime import release_freed_memory
from tests.app.driving import enter
from tests.app.shell.random_use import documents, editing, freshness, glossary, memory, models, pages, serving
from tests.app.shell.random_use.disk import Disk
from tests.app.shell.random_use.ledger import Ledger
from tests.app.shell.random_use.user import User

ACTIONS = int(os.environ.get("BEAMSCOPE_ACTIONS", 400))
SEED = int(os.environ.get("BEAMSCOPE_SEED", 0))
JOBS = editing, documents, glossary, memory, pages, models, serving, freshness


def measure(window):
    """Resident megabytes, threads and widgets. The server's thread is there only while it is on."""
    window.settle()
    release_freed_memory()  # as the product does when it is left alone
    threads = threading.active_count() - window.serving.action.isChecked()
    return psutil.Process().memory_info().rss >> 20, threads, len(QApplication.allWidgets())


def keep_offline(monkeypatch, folder):
    """No model is downloaded, none that was is offered, and no dialog asks for a file to open."""
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))
    for name in ("getOpenFileName", "getOpenFileNames"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: ("", ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: "")


# The first is from Qt's platform without a screen, and the second depends on the fonts of this computer.
@pytest.mark.qt_log_ignore("This plugin does not support", "OpenType support missing")
def test_nothing_raises_goes_stale_or_is_lost(
    window, new_window, tmp_path, saving_to, caplog, qtlog, request, monkeypatch
):
    keep_offline(monkeypatch, tmp_path)
    window.library.refresh()
    chance = random.Random(SEED)
    disk = Disk(window, monkeypatch)
    user = User(window, chance, tmp_path, saving_to, disk)
    ledger = Ledger(window, disk)
    actions = [action for job in JOBS for action in job.actions(user, ledger)]
    for name in reversed(PAGES):  # each is built when first shown, which would look like a leak
        window.show_page(name)
    enter(window, "Tom has a dog. We eat.")
    gc.freeze()  # or each collection would walk through all of torch
    request.addfinalizer(gc.unfreeze)
    measures = []
    layouts = set()
    with user.resources:
        for turn, action in enumerate(chance.choices(actions, [each.weight for each in actions], k=ACTIONS), 1):
            print(turn, action)  # pytest shows these after a failure
            with ledger.watching(action.may_change):
                action.run()
                QTest.qWait(1)
                user.leave_dialogs()
                if turn % 50 == 0:
                    gc.collect()  # as the product does each second
                if turn % 1000 == 0:
                    measures.append(measure(window))
                    print("megabytes, threads and widgets:", measures)
            layouts.add((user.page.modes.current, user.page.editors.shows_rows))
            assert not caplog.records
            assert not [each.message for each in qtlog.records if not each.ignored]

    assert layouts == set(product(("write", "inspect"), (False, True)))
    print("never used:", [each.accessibleName() for each in window.findChildren(Canvas) if each not in user.used])
    disk.mend()
    freshness.check_the_views(window)
    freshness.check_against_a_new_translator(window)
    ledger.check_the_disk()
    print(f"{ledger.typed} signed edits, of which the person left {len(ledger.owed)}")
    assert ledger.owed
    work = window.document.work
    window.close()
    assert window.isHidden() or "is gone" in window.translate.files.closing.text()
    window.close()
    assert not work.entries or new_window(load_preferences()[0]).document.work.entries == work.entries
    if len(measures) >= 4:  # the long version; caches fill in its first half
        for middle, last in zip(measures[len(measures) // 2], measures[-1], strict=True):
            assert last <= 1.1 * middle
