"""Every view as a figure, for scripts and notebooks. It needs no display. See docs/api.md."""

from pathlib import Path

from app.drawings.answers import why
from app.drawings.architecture import activation, architecture
from app.drawings.attention import alternatives, comparison, grid, heatmap, inside, lines, ranking, tree
from app.drawings.charts import LineChart, Series
from app.drawings.figure import Figure
from app.drawings.study import study
from engine.runs.monitor import CURVES, RunMonitor
from engine.runs.run import Run
from engine.system.errors import SettingError

__all__ = [
    "Figure",
    "activation",
    "alternatives",
    "architecture",
    "comparison",
    "curves",
    "grid",
    "heatmap",
    "inside",
    "lines",
    "ranking",
    "study",
    "tree",
    "why",
]

_CURVE_NAMES = {"train": "training", "checkpoint": "validation"}


def curves(*runs: Run | Path | str, field: str = "loss") -> Figure:
    """One field of some runs' events, by step."""
    kinds = [kind for kind, fields in CURVES.items() if field in fields]
    if not kinds:
        offered = ", ".join(dict.fromkeys(name for fields in CURVES.values() for name in fields))
        raise SettingError(f"A run has no curve {field!r}. It has: {offered}.")
    monitors = [RunMonitor(run if isinstance(run, Run) else Run(Path(run))) for run in runs]
    series = []
    for colour, monitor in enumerate(monitors):
        monitor.poll()
        for kind in kinds:
            name = f"{monitor.run.name} {_CURVE_NAMES[kind]}"
            is_sparse = kind == "checkpoint"
            series.append(Series(name, *monitor.curve(kind, field), colour, marked=is_sparse, dashed=is_sparse))
    chart = LineChart(f"{field.replace('_', ' ')} by step", "step", series)
    return Figure(chart, {"model": ", ".join(monitor.run.name for monitor in monitors)})
