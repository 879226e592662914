"""Saving figures and numbers, off the window's thread."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from app.drawings.figure import Figure
from app.state.bridge import Bridge, Task
from app.widgets.files import FIGURES, ask_where_to_save
from app.widgets.notices import Activity
from engine.service.worker import IOJob
from engine.system.progress import Progress

Write = Callable[[Path], object]
TABLE = {".csv": "CSV table"}


class Exporter(Activity):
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

    def ask_for_figure(self, name: str, figure: Figure, write_csv: Write | None = None) -> None:
        def write(path: Path) -> None:
            (write_csv if write_csv and path.suffix.lower() in TABLE else figure.save)(path)

        self.ask(name, FIGURES | (TABLE if write_csv else {}), write)


def _write(write: Write, path: Path, progress: Progress) -> None:
    write(path)
