"""The memory that a translator is given: a memory's file, or any corpus."""

from pathlib import Path

from engine.corpora.spec import CorpusReport, CorpusSpec
from engine.memory.database import is_a_database
from engine.memory.entry import Languages
from engine.memory.store import Memory
from engine.system.progress import Progress, quietly

MemorySource = Memory | CorpusSpec | Path | str


def open_memory(
    source: MemorySource, languages: Languages, report: CorpusReport | None = None, progress: Progress = quietly
) -> Memory:
    """A file is only read. Of a corpus, the pairs of `languages` are taken."""
    if isinstance(source, Memory):
        return source
    files = source.files if isinstance(source, CorpusSpec) else (Path(source),)
    if len(files) == 1 and is_a_database(files[0]):
        return Memory(files[0], read_only=True)
    memory = Memory()
    memory.import_corpus(source, languages, report, progress)
    return memory
