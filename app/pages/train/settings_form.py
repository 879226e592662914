"""A control for every training setting, made from its type and description, and a preview of the rate."""

from typing import get_args

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QWidget

from app.drawings.curves import Plot, Series
from app.widgets.parts import (
    STRETCH,
    button,
    check_box,
    column,
    combo_box,
    explained,
    label,
    line_edit,
    panel,
    row,
    silently,
)
from engine.runs.settings import Settings, unused_settings
from engine.training.presets import make_settings
from engine.training.schedule import MOST_STEPS_DRAWN, learning_rate

_GROUPS = {
    "Model": "family d_model encoder_layers decoder_layers heads d_ff activation pre_norm "
    "cell attention bidirectional bridge vocab_size head_start dropout",
    "Learning": "optimiser schedule rate warmup batch_tokens label_smoothing weight_decay clip "
    "consistency both_directions lora_rank teacher_forcing teacher_forcing_end "
    "professor_forcing shortlist max_tokens",
    "Run": "minutes epochs steps keep seed split_seed checkpoint_minutes min_checkpoints checkpoint_steps "
    "snapshot_megabytes valid_sources bleu_pairs bleu_tokenizer log_steps "
    "precision device_tokens packing compile_layers",
}
# The settings that show without "Show every setting".
_MAIN = (
    "family d_model encoder_layers decoder_layers heads cell attention dropout "
    "optimiser schedule rate warmup batch_tokens label_smoothing consistency both_directions "
    "minutes epochs steps keep seed"
)
_TITLE = "Learning rate by step"
_POINTS = 400
_WARMUPS_SHOWN = 12  # the plot's length, in warm-ups, for a run that is limited by time or epochs


class SettingsForm(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.controls: dict[str, QWidget] = {}
        self._forms: dict[str, QFormLayout] = {}
        self._fine_tunes = False
        self.show_all = check_box(
            "Show every setting", self._show_what_applies, "The names are those of `beamscope train --set`."
        )
        columns = []
        for title, keys in _GROUPS.items():
            form = QFormLayout(verticalSpacing=4, fieldGrowthPolicy=QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
            for key in keys.split():
                self.controls[key] = self._control(key)
                self._forms[key] = form
                form.addRow(
                    explained(label(key), key, Settings.model_fields[key].description or ""),
                    self.controls[key],
                )
            columns.append((panel(column(label(title, "heading"), form, STRETCH)), 1))
        self.setLayout(column(row(*columns, spacing=16), STRETCH))

    def settings(self) -> Settings:
        """Raises `SettingError`, which names the setting."""
        return make_settings("base", {key: _value(control) for key, control in self.controls.items()})

    def show_settings(self, settings: Settings) -> None:
        for key, control in self.controls.items():
            value = getattr(settings, key)
            with silently(control):
                if isinstance(control, QComboBox):
                    control.setCurrentIndex(control.findData(value))
                elif isinstance(control, QCheckBox):
                    control.setChecked(value)
                elif isinstance(control, QLineEdit):
                    control.setText("" if value is None else format(value, ".10g"))
        self._change()

    def set_fine_tuning(self, fine_tunes: bool) -> None:
        """A model that is fine-tuned brings its own shape and vocabulary."""
        self._fine_tunes = fine_tunes
        self._show_what_applies()

    def set_varied(self, varied: str) -> None:
        """That setting's values are typed elsewhere."""
        for key, control in self.controls.items():
            control.setEnabled(key != varied)

    def values_to_try(self, key: str) -> str:
        """A start for a comparison: every choice, or else the present value."""
        control = self.controls[key]
        if isinstance(control, QComboBox):
            return ", ".join(map(control.itemText, range(control.count())))
        if isinstance(control, QCheckBox):
            return "false, true"
        return f"{_value(control) or 'none'}, "

    def _control(self, key: str) -> QWidget:
        field = Settings.model_fields[key]
        tip = field.description or ""
        choices = get_args(field.annotation)
        if field.annotation is bool:
            return explained(check_box("", self._change, tip), key)
        if choices and isinstance(choices[0], str):
            box = combo_box(key, tip, choices)
            box.currentIndexChanged.connect(self._change)
            return box
        when_empty = "none" if choices else ""  # a number has `choices` if it may also be None
        edit = line_edit(key, "the paper's" if key == "rate" else when_empty, tip)
        edit.setMinimumWidth(70)
        edit.textChanged.connect(self._change)
        return edit

    def _change(self) -> None:
        self._show_what_applies()
        self.changed.emit()

    def _show_what_applies(self) -> None:
        hidden = unused_settings(str(_value(self.controls["family"])), self._fine_tunes)
        for key, control in self.controls.items():
            self._forms[key].setRowVisible(
                control, key not in hidden and (key in _MAIN.split() or self.show_all.isChecked())
            )


def _value(control: QWidget) -> str | bool:
    if isinstance(control, QComboBox):
        return control.currentData()
    if isinstance(control, QCheckBox):
        return control.isChecked()
    assert isinstance(control, QLineEdit)
    return control.text().strip()


class SchedulePlot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.plot = Plot(_TITLE, "step", ".2e")
        self._settings: Settings | None = None
        self._kept: list[Settings] = []
        self._paper = check_box(
            "Show the paper's", self._draw, "Overlay the schedules of the two models of “Attention Is All You Need”."
        )
        keep = button("Keep for comparison", self.keep, "Leave this curve in the plot while you change the settings.")
        self._clear = button("Clear", self._forget, "Remove the kept curves.")
        self.setLayout(column((self.plot, 1), row(keep, self._clear, self._paper, STRETCH)))

    def show_settings(self, settings: Settings) -> None:
        self._settings = settings
        self._draw()

    def keep(self) -> None:
        if self._settings:
            self._kept.append(self._settings)
            self._draw()

    def _forget(self) -> None:
        self._kept.clear()
        self._draw()

    def _draw(self) -> None:
        if self._settings is None:
            return
        others = [*self._kept, *(map(make_settings, ("base", "big")) if self._paper.isChecked() else ())]
        self.plot.show_series([_series(each, colour) for colour, each in enumerate([self._settings, *others])])
        self._clear.setEnabled(bool(self._kept))
        self.plot.set_title(_TITLE if self._settings.steps else f"{_TITLE} (the run's length is a guess)")


def _series(settings: Settings, colour: int) -> Series:
    total = min(settings.steps or _WARMUPS_SHOWN * settings.warmup, MOST_STEPS_DRAWN)
    steps = np.unique([*np.linspace(1, total, _POINTS).round(), min(settings.warmup, total)]).astype(int)
    rates = [learning_rate(settings, int(step), (step - 1) / total) for step in steps]
    peak = f"rate {settings.rate:g}" if settings.rate else f"d_model {settings.d_model}"
    return Series(f"{peak}, warmup {settings.warmup}", steps, np.array(rates), colour, dashed=colour > 0)
