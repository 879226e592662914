# The public API. Type checkers read this file, and so does `__init__.py`, at run time.

from .corpora.reading import CorpusSpec, read_pairs
from .documents.exports import export_memory
from .documents.translating import translate_document
from .evaluation.compare import evaluate
from .evaluation.sweep import sweep
from .evaluation.test_sets import Output, read_test_set
from .glossary.entries import GlossaryEntry
from .glossary.glossary import Glossary
from .inspection.alignment import align
from .inspection.comparison import difference
from .inspection.heads import rank_by_link, rank_by_pattern
from .inspection.teacher_forcing import Recorder
from .inspection.why.answers import Cell
from .memory.store import Memory
from .models.config import Head
from .models.tap import Site, Tap
from .runs.run import Run, RunConfig
from .search.options import SearchOptions
from .store.average import average
from .store.export import export
from .studies.runner import run_study
from .studies.study import Study
from .system.errors import BeamscopeError
from .training.create import create_run
from .training.from_memory import fine_tuning
from .training.nearest_pairs import nearest_training_pairs
from .training.presets import make_settings
from .training.process import train
from .translation.batch_inspection import align_pairs, fill_masks
from .translation.inspection import (
    Why,
    activation,
    architecture,
    head_importance,
    inside_head,
    inspect,
    inspect_control,
    inspect_reading,
    memory_sways,
    trace_search,
    translate_with_tap,
    web_page,
)
from .translation.pivot import Pivot
from .translation.translator import Translator

__all__ = [
    "BeamscopeError",
    "Cell",
    "CorpusSpec",
    "Glossary",
    "GlossaryEntry",
    "Head",
    "Memory",
    "Output",
    "Pivot",
    "Recorder",
    "Run",
    "RunConfig",
    "SearchOptions",
    "Site",
    "Study",
    "Tap",
    "Translator",
    "Why",
    "activation",
    "align",
    "align_pairs",
    "architecture",
    "average",
    "create_run",
    "difference",
    "evaluate",
    "export",
    "export_memory",
    "fill_masks",
    "fine_tuning",
    "head_importance",
    "inside_head",
    "inspect",
    "inspect_control",
    "inspect_reading",
    "make_settings",
    "memory_sways",
    "nearest_training_pairs",
    "rank_by_link",
    "rank_by_pattern",
    "read_pairs",
    "read_test_set",
    "run_study",
    "sweep",
    "trace_search",
    "train",
    "translate_document",
    "translate_with_tap",
    "web_page",
]
