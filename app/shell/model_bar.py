"""The model and the search settings, which apply on every page."""

from collections import Counter
from functools import partial
from itertools import pairwise
from typing import Any, cast

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QFrame, QLabel, QPushButton, QSpinBox, QWidget

from app.pages.translate.examples import words_for
from app.state.library import Library
from app.state.model import ModelState
from app.widgets.parts import check_box, combo_box, explained, language_name, row, silently
from engine.search.options import MAX_ALPHA, MAX_BEAM, MAX_REPETITION_PENALTY, MAX_SEED, MAX_TEMPERATURE
from engine.service.requests import OpenModel
from engine.text.languages import variety_name
from engine.text.wording import counted
from engine.translation.tasks import other_tasks, usual_task

_MOST_LISTED = 12
_ARROW_WIDTH = 32
_COMMON_TARGETS = "zh", "en", "fr", "de", "es", "th"  # for a model that can be asked for any
_RULES = {"gnmt": "((5 + n) / 6) ^ alpha", "power": "n ^ alpha"}
_BEAM_TIP = (
    "How many unfinished translations the search keeps at each step. 1 is greedy search. "
    "Wider finds likelier translations, more slowly."
)
_ALPHA_TIP = (
    "Every token lowers log P, so short translations would win. "
    "Alpha makes up for that: 0 not at all, higher values more."
)
_SAMPLE_TIP = "Draws each token by its probability, in the place of the beam search. Each sample is a candidate."
# By each number's option: its name, its tip, its range and its step.
_NUMBERS = {
    "beam": ("Beam width", _BEAM_TIP, 1, MAX_BEAM, 1),
    "alpha": ("Alpha", _ALPHA_TIP, 0, MAX_ALPHA, 0.1),
    "temperature": ("Temperature", "Under 1 the samples are safer, and over 1 bolder.", 0, MAX_TEMPERATURE, 0.1),
    "top_k": ("Top-k", "Only so many of the likeliest tokens can be drawn.", 0, 10**6, 10),
    "top_p": ("Top-p", "Only the likeliest tokens, up to this much probability, can be drawn.", 0.01, 1, 0.05),
    "seed": ("Seed", "The same seed draws the same samples.", 0, MAX_SEED, 1),
    "repetition_penalty": ("Repetition penalty", "Over 1, repeats are less likely.", 1, MAX_REPETITION_PENALTY, 0.05),
}
_RAW_TIP = (
    "The model alone, as papers measure it. Nothing is protected or cleaned before it reads, "
    "and nothing restored or checked after it writes."
)
_FAST_TIP = (
    "Rounds the model's numbers to 8 bits (int8), and translates 1.2 to 1.5 times as fast on a CPU. "
    "The cost: about a quarter of t5-small's sentences come out in other words than the model's own, "
    "and scores shift a little. On average they are as good. Leave it off to study a model. "
    "It halves the memory, on a GPU too, so it stays on for a model that fits in no other way."
)


class ModelBar(QWidget):
    more_requested = Signal()
    languages_requested = Signal()

    def __init__(self, model: ModelState, library: Library) -> None:
        super().__init__()
        self._model = model
        self._library = library
        self.model = combo_box("Model", "The model in use.")
        self.model.setMinimumContentsLength(22)
        self.model.setSizeAdjustPolicy(self.model.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.model.setPlaceholderText("Loading…")
        self.language = combo_box(
            "Languages", "What to translate from and into, or another task. Other languages finds a model."
        )
        self.language.setSizeAdjustPolicy(self.language.SizeAdjustPolicy.AdjustToContents)
        self.language.setPlaceholderText("Languages")
        for box in (self.model, self.language):  # long names give way, and the pages' tabs don't
            box.setMinimumWidth(self.fontMetrics().horizontalAdvance("English → German") + _ARROW_WIDTH)
        self.search = SearchSettings(model)
        self.setLayout(row(self.model, self.language, self.search, spacing=8))
        self.model.activated.connect(self._choose_model)
        self.language.activated.connect(self._choose_language)
        for changed in (model.changed, library.changed, model.loading_ended):
            changed.connect(self._show)

    def _show(self) -> None:
        model = self._model.current
        with silently(self.model, self.language):
            self.model.clear()
            for info in self._library.models:
                self.model.addItem(info.card.name, info.model)
            self.model.addItem("More models…", None)
            self.model.setPlaceholderText("Loading…" if self._model.busy else "Choose a model")
            self._list_languages(model)
            if model is None:
                return
            index = self.model.findData(model.choice.models[0]) if len(model.choice.models) == 1 else -1
            if index < 0:  # an ensemble, or a run's checkpoint
                count = len(model.choice.models)
                name = f"ensemble of {count}: {model.name}" if count > 1 else model.name
                self.model.insertItem(0, name, "")
                index = 0
            self.model.setCurrentIndex(index)

    def _list_languages(self, model: OpenModel | None) -> None:
        self.language.clear()
        if model and model.card.translates:
            source = language_name(model.choice.source or "")
            for code, name in _quick_targets(model).items():
                self.language.addItem(f"{source} → {name}" if source else f"Into {name}", code)
            if not self.language.count() and usual_task(model.card) == "translate":  # it names no language
                self.language.addItem("Translate", "")
        self.language.addItem("Other languages…", None)
        if model is None:
            self.language.setCurrentIndex(-1)
            return
        if others := other_tasks(model.card):
            self.language.insertSeparator(self.language.count())
        for task in others:
            self.language.addItem(words_for(task, model.card).choice, task)
        in_use = self._model.task if self._model.reads_whole else model.choice.language or ""
        self.language.setCurrentIndex(self.language.findData(in_use))

    def _choose_model(self) -> None:
        chosen = self.model.currentData()
        self._show()  # it names the model in use until the new one is ready
        if chosen is None:
            self.more_requested.emit()
        elif chosen:
            self._model.open(chosen)

    def _choose_language(self) -> None:
        chosen = self.language.currentData()
        self._show()
        if chosen is None:
            self.languages_requested.emit()
        elif model := self._model.current:
            if chosen in other_tasks(model.card):
                self._model.set_task(self._model.as_last_prompted(chosen))
            else:
                self._model.set_language(chosen)


def _quick_targets(model: OpenModel) -> dict[str, str]:
    """Codes and names: all of a few, else only the kinds of the present language, such as its scripts."""
    codes = model.card.target_languages
    if model.card.config.decoder_only:
        codes = tuple(dict.fromkeys(filter(None, (*_COMMON_TARGETS, model.choice.language))))
    names = {code: language_name(code) for code in codes}
    if len(names) > _MOST_LISTED:
        names = {code: name for code, name in names.items() if name == names.get(model.choice.language or "")}
    names |= {code: variety_name(code) for code, name in names.items() if Counter(names.values())[name] > 1}
    counts = Counter(names.values())
    return {code: f"{name} ({code})" if counts[name] > 1 else name for code, name in names.items()}


class _Sheet(QFrame):
    """Enter, Esc or a click elsewhere closes it. A menu wouldn't do, since it keeps Tab and the arrows to itself."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setProperty("role", "card")
        self.setAttribute(Qt.WidgetAttribute.WA_NoMouseReplay)  # or a click on the button would open it again

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.close()
        else:
            super().keyPressEvent(event)


class SearchSettings(QPushButton):
    def __init__(self, model: ModelState) -> None:
        super().__init__()
        explained(self, "Search settings", "The beam or sampling, the penalties, and the raw and fast modes (Ctrl+K).")
        self._model = model
        self.numbers: dict[str, Any] = {}
        for option, (name, tip, least, most, step) in _NUMBERS.items():
            box: Any = (QSpinBox if isinstance(step, int) else QDoubleSpinBox)()
            box.setRange(least, most)
            box.setSingleStep(step)
            box.valueChanged.connect(partial(self._set_option, option))
            self.numbers[option] = explained(box, name, tip)
        self.numbers["top_k"].setSpecialValueText("all")
        self.beam, self.alpha = self.numbers["beam"], self.numbers["alpha"]
        self.sample = check_box("Sample", self._set_sample, _SAMPLE_TIP)
        self.rule = combo_box("Length penalty", "What log P is divided by, for a translation of n tokens.", _RULES)
        self.raw = check_box("Raw: the model alone", self._set_raw, _RAW_TIP)
        self.fast = check_box("Fast: rounded to 8 bits", self._set_fast, _FAST_TIP)
        self.sheet = _Sheet(self)
        self._form = form = QFormLayout(self.sheet)
        form.setSizeConstraint(QFormLayout.SizeConstraint.SetFixedSize)
        *others, penalty = list(self.numbers.values())[2:]
        controls = self.beam, self.alpha, self.rule, self.raw, self.fast, penalty, self.sample, *others
        for control in controls:
            form.addRow(control) if isinstance(control, QCheckBox) else form.addRow(control.accessibleName(), control)
        for pair in pairwise(controls):
            QWidget.setTabOrder(*pair)
        self._of_sampling = others
        self.clicked.connect(self.open)
        self.rule.activated.connect(self._set_rule)
        model.options_changed.connect(self._show)
        self._show()

    def open(self) -> None:
        if self.isEnabled():
            self.sheet.adjustSize()
            self.sheet.move(self.mapToGlobal(QPoint(self.width() - self.sheet.width(), self.height() + 2)))
            self.sheet.show()
            self.beam.setFocus(Qt.FocusReason.TabFocusReason)

    def _show(self) -> None:
        """A task brings its own settings."""
        model = self._model
        options = model.options
        only_int8 = model.current is not None and model.current.only_int8
        with silently(*self.numbers.values(), self.sample, self.raw, self.fast):
            for option, box in self.numbers.items():
                if box.value() != getattr(options, option):  # setting the same would disturb someone who is typing it
                    box.setValue(getattr(options, option))
            self.sample.setChecked(options.sample)
            self.raw.setChecked(model.translates_raw)
            self.fast.setChecked(model.fast or only_int8)
        self.fast.setEnabled(not only_int8)
        self.rule.setCurrentIndex(self.rule.findData(options.length_rule))
        for control in self._of_sampling:
            self._form.setRowVisible(control, options.sample)
        cast(QLabel, self._form.labelForField(self.beam)).setText("Samples" if options.sample else "Beam width")
        self.raw.setVisible(not model.reads_whole)
        self.setEnabled(model.translates)
        switches = {"raw": self.raw, "fast": self.fast}
        modes = [name for name, box in switches.items() if box.isChecked() and not box.isHidden()]
        method = counted(options.beam, "sample") if options.sample else f"beam {options.beam}"
        self.setText(", ".join([f"Search: {method}", *modes]) + "  ▾")

    def _set_raw(self) -> None:
        self._model.set_raw(self.raw.isChecked())

    def _set_fast(self) -> None:
        self._model.set_fast(self.fast.isChecked())

    def _set_sample(self) -> None:
        self._model.set_options(sample=self.sample.isChecked())

    def _set_rule(self) -> None:
        self._model.set_options(length_rule=self.rule.currentData())

    def _set_option(self, option: str, value: float) -> None:
        changes: dict[str, Any] = {option: value}
        self._model.set_options(**changes)
