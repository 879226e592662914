"""Saving figures and numbers, off the window's thread."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from app.drawings.figure import Figure
from app.preferences import Preferences
from app.state.bridge import Bridge, Task
from app.widgets.files import FIGURES, ask_where_to_save
from app.widgets.notices import Activity
from engine.service.worker import IOJob
from engine.system.progress import Progress

Write = Callable[[Path], object]
TABLE = {".csv": "CSV table"}
ARRAYS = {".npz": "NumPy arrays"}


class FigureExporter(Activity):
    """Put it in a layout: it shows a slow export's progress, and why one failed."""

    def __init__(self, bridge: Bridge) -> None:
        saving = Task[None](bridge)
        super().__init__(saving)
        self.saving = saving
        self.cancel_button.hide()  # a file is written in one piece

    def ask(self, name: str, kinds: Mapping[str, str], write: Write) -> None:
        """`write` runs on another thread, so it must touch no widget, and no drawing that is on screen."""
        if path := ask_where_to_save(self.window(), name, kinds):
            self.saving.start(IOJob(partial(_write, write, path)))

    def ask_for_figure(self, name: str, figure: Figure, others: Mapping[str, Write] | None = None) -> None:
        """In the size that the window's settings give. `others` save the same view in other formats, by suffix."""
        settings: Preferences = getattr(self.window(), "preferences", Preferences())
        draw = partial(
            figure.save,
            width=settings.figure_width,
            font_size=settings.figure_font_size,
            caption=settings.figure_caption,
        )
        writers = others or {}
        kinds = FIGURES | {suffix: (TABLE | ARRAYS)[suffix] for suffix in writers}
        self.ask(name, kinds, lambda path: writers.get(path.suffix.lower(), draw)(path))


def _write(write: Write, path: Path, progress: Progress) -> None:
    write(path)
