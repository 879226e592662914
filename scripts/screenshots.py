"""Makes the pictures in docs/images from the real window.

    xvfb-run -a -s "-screen 0 1920x1080x24" scripts/python scripts/screenshots.py [SCENE]...

It fetches t5-small and BERT, and trains the demo, in a temporary home.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtGui import QCursor, QImage
from PySide6.QtWidgets import QApplication, QWidget

from app.preferences import Preferences
from app.shell.language_chooser import LanguageChooser
from app.shell.main_window import MainWindow
from engine.glossary.entries import GlossaryEntry
from engine.models.config import Head
from engine.system.runtime import Runtime

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
TEXT = "She has never seen the sea. The old bridge was closed because the river had flooded the road."
DOCTOR = "The doctor said that she would come to the hospital late in the evening."
PAGE = """\
<h1>Caring for the pump</h1>
<p>Switch the pump off <b>before</b> you open the cover. Clean the tank every month with warm water.</p>
<p>Clean the filter every month with warm water. Never use a brush or a sharp tool.</p>
<p>If the <i>red</i> light stays on, call your dealer. You can find the address <a href="/shops">on our website</a>.</p>
<p>Keep these instructions in a safe place.</p>
"""
WITH_TERMS = "Check the nut, and then click Save As. The nuts are in the box. The car is in the garage."
TERMS = (
    GlossaryEntry(target="Auto", kind="avoid"),
    GlossaryEntry("box", "Schachtel"),
    GlossaryEntry("Save As", kind="keep", note="The program isn't translated."),
    GlossaryEntry("nut", "Mutter", note="The part, not the food."),
)
WITH_A_HABIT = """\
The car must be parked on level ground.
Never leave children alone in the car.
The car must be washed on level ground.
Lock the car when you leave."""
TEST_SET = (
    ("The train leaves at 7 in the morning.", "Der Zug fährt um 7 Uhr morgens ab."),
    ("My sister has never been to Berlin.", "Meine Schwester war noch nie in Berlin."),
    ("The council has approved the budget for next year.", "Der Rat hat den Haushalt für das nächste Jahr genehmigt."),
    ("Please close the window before you leave.", "Bitte schließen Sie das Fenster, bevor Sie gehen."),
    ("Prices have risen by 3 percent since January.", "Die Preise sind seit Januar um 3 Prozent gestiegen."),
    ("I don't know where he lives.", "Ich weiß nicht, wo er wohnt."),
    ("The museum is closed on Mondays.", "Das Museum ist montags geschlossen."),
    ("The company employs 250 people in two countries.", "Das Unternehmen beschäftigt 250 Menschen in zwei Ländern."),
    ("We ate dinner in the garden.", "Wir haben im Garten zu Abend gegessen."),
    ("The results of the study will be published in May.", "Die Ergebnisse der Studie werden im Mai veröffentlicht."),
    ("Can you help me with my homework?", "Kannst du mir bei meinen Hausaufgaben helfen?"),
    ("The police have closed the bridge over the river.", "Die Polizei hat die Brücke über den Fluss gesperrt."),
)


class Tour:
    def __init__(self) -> None:
        self.window = MainWindow(Runtime(), Preferences(theme="light"))
        self.page = self.window.translate
        self.window.show()
        QCursor.setPos(self.window.screen().geometry().bottomRight())  # or it lights up whatever lies under it
        self.window.library.refresh()

    def wait(self, until: Callable[[], bool] = lambda: True) -> None:
        while True:
            loop = QEventLoop()
            QTimer.singleShot(200, loop.quit)
            loop.exec()
            if until() and not (self.window.inspection.busy or self.window.bridge.busy or self.page.checks.busy):
                return

    def shoot(self, name: str, part: QWidget | None = None) -> None:
        self.wait()
        self.window.document.drafts.seconds = 0  # a picture is no place for a timing
        self.window.document.changed.emit()
        self.wait()
        image = (part or self.window).grab().toImage().convertToFormat(QImage.Format.Format_RGB888)
        image.save(str(IMAGES / f"{name}.png"), quality=0)

    def open(self, model: str, text: str) -> None:
        self.window.show_page("translate")
        self.window.model.open(model)
        self.page.editors.source.replace_text(text)
        self.wait()

    def translating(self) -> None:
        page = self.page
        inspector = page.inspector
        self.open("starter", TEXT)
        page.inspect("model")
        inspector.model.choose_part("positions")
        self.shoot("model", inspector)
        self.open("google-t5/t5-small", TEXT)
        page.inspect("attention")
        self.window.inspection.set_view(hide_special=True, merge_words=True)
        self.shoot("translate")
        page.inspect("search")
        self.wait()
        inspector.search.step.setValue(6)
        self.shoot("tree", inspector)
        page.inspect("compare")
        inspector.compare.pin()
        self.window.document.choose_candidate(2)
        self.shoot("compare", inspector)
        self.window.document.revert()

    def studying(self) -> None:
        self.open("google-t5/t5-small", "")
        self.window.show_page("study")
        page = self.window.study
        for _ in range(2):
            page.form.example.click()
            self.wait()
            self.window.model.switch_heads([Head("encoder", 4, 1), Head("encoder", 4, 6)])
        page.form.file.setText("occupations.tsv")  # in place of this computer's path
        page.side_by_side.click()
        for results in (page.results, page.second):
            results.order.setCurrentIndex(1)
            results.choose("margin: female")
        self.shoot("study", page)
        self.window.show_page("translate")

    def languages(self) -> None:
        self.window.choose_languages()
        (chooser,) = self.window.findChildren(LanguageChooser)
        chooser.show_pair("th", "en")
        chooser.resize(1060, 600)
        self.shoot("languages", chooser)
        chooser.reject()

    def explaining(self) -> None:
        tab = self.page.inspector.why
        self.open("google-t5/t5-small", DOCTOR)
        self.page.open(tab)
        self.wait()
        tab.words.setCurrentIndex(0)
        tab.rival.setText("Der")
        tab.rival.editingFinished.emit()
        self.shoot("why", self.page.inspector)
        tab.chooser.buttons["patching"].click()
        tab.patching.ways.buttons["by token"].click()
        tab.patching.other.setText(DOCTOR.replace("she", "he"))
        tab.patching.start.click()
        self.wait()
        tab.patching.grids.clicked.emit("encoder", 4, 5)
        self.shoot("patching", self.page.inspector)

    def editing(self, folder: Path) -> None:
        self.window.model.open("google-t5/t5-small")
        self.wait()
        document = self.window.document
        (folder / "pump.html").write_text(PAGE)
        document.autosave.open_file(folder / "pump.html")
        self.wait()
        for _ in range(3):
            self.page.segment.confirm()
        self.wait()
        typed = "Spülen Sie den Fil"
        self.page.editors.boxes.controller.put(typed, len(typed), completes=True)
        self.page.show_mode("write")
        self.window.resize(self.window.width(), 600)
        self.shoot("editor")
        self.window.resize(self.window.width(), 800)
        self.page.show_mode("inspect")
        self.page.memory.state.delete()
        document.autosave.start_anew()

    def terms(self) -> None:
        self.window.model.open("google-t5/t5-small")
        self.wait()
        tab = self.page.glossary
        self.page.editors.source.replace_text(WITH_TERMS)
        self.page.editors.source.move_cursor(0)
        self.page.open(tab)
        for entry in TERMS:
            tab.form.show_entry(entry, editing=None)
            tab.form.submit.click()
        self.shoot("glossary")
        for _ in TERMS:
            tab.undo.click()
        self.page.open(self.page.inspector.attention)

    def remembering(self) -> None:
        self.window.model.open("google-t5/t5-small")
        self.wait()
        boxes = self.page.editors.boxes
        document = self.window.document
        self.page.editors.source.replace_text(WITH_A_HABIT)
        self.page.editors.source.move_cursor(0)
        self.page.open(self.page.memory)
        self.page.memory.view.buttons["this segment"].click()
        self.wait()
        corrected = document.work.text_of(document.work.segments[0]).replace("Auto", "Fahrzeug")
        boxes.controller.put(corrected, len(corrected))
        self.page.segment.confirm()
        boxes.go_to(2)
        self.shoot("memory", self.page)
        self.page.memory.state.delete()
        document.autosave.start_anew()
        self.page.open(self.page.inspector.attention)

    def evaluating(self, folder: Path) -> None:
        for name, lines in zip(("test.en", "test.de"), zip(*TEST_SET, strict=True), strict=True):
            (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        self.window.model.open("starter")
        self.window.show_page("evaluate")
        page = self.window.evaluate
        with chdir(folder):  # so that the picture shows no path of this computer
            page.test_set.set_files(Path("test.en"), Path("test.de"))
            self.wait()
            rows = page.systems.table.rows
            ticked = {place for place, (name, _) in enumerate(rows) if name in ("starter", "google-t5/t5-small")}
            page.systems.table.set_rows(rows, ticked=ticked)
            page.evaluate()
            self.wait()
        page.results.tabs.setCurrentIndex(1)
        self.shoot("evaluate")
        self.window.show_page("translate")

    def bert(self) -> None:
        self.open("google-bert/bert-base-uncased", "")
        self.page.inspector.attention.pictures.buttons["lines"].click()
        self.page.editors.headings.examples.menu().actions()[0].trigger()
        self.shoot("bert", self.page.inspector)

    def training(self) -> None:
        window = self.window
        window.choose_theme("dark")
        window.model.open("starter")
        window.show_page("train")
        view = window.train.view
        window.train.demo.click()
        self.wait(lambda: view.monitor is not None and view.monitor.state == "finished")
        view.checkpoints.average.click()
        self.shoot("train")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["BEAMSCOPE_HOME"] = home
        application = QApplication([])
        application.setStyle("Fusion")
        tour = Tour()
        scenes: dict[str, Callable[[], None]] = {
            "translating": tour.translating,
            "studying": tour.studying,
            "languages": tour.languages,
            "explaining": tour.explaining,
            "editing": partial(tour.editing, Path(home)),
            "terms": tour.terms,
            "remembering": tour.remembering,
            "evaluating": partial(tour.evaluating, Path(home)),
            "bert": tour.bert,
            "training": tour.training,
        }
        for name in sys.argv[1:] or scenes:
            scenes[name]()
        tour.window.close()
