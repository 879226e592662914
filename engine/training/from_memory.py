"""Fine-tuning on a translation memory: an ordinary run's settings, and a test set that the run never sees."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from engine.corpora.spec import CorpusSpec, Pair
from engine.files.writing import new_folder
from engine.memory.entry import Entry, Languages
from engine.memory.keys import language_keys, word_hashes
from engine.memory.store import Memory
from engine.runs.run import RunConfig
from engine.runs.settings import Settings
from engine.system.errors import InputError
from engine.text.tags import without_tags
from engine.training.create import fine_tuning_preset
from engine.training.presets import make_settings

FEWEST_SOURCES = 50
_MOST_KEPT_BACK = 500  # sources, and at most a tenth
_FEWEST_STEPS = 40
_TEST_FILE = "test.jsonl"
_CHARACTERS_PER_TOKEN = 4


class FineTuning(NamedTuple):
    config: RunConfig  # for `create_run`
    test: CorpusSpec  # for comparing the run's model with its base
    trained_pairs: int
    kept_back: int


def fine_tuning(
    memory: Memory,
    languages: Languages,
    base_model: Path | str,
    folder: Path | str,
    changes: Mapping[str, object] | None = None,
) -> FineTuning:
    """Writes both corpora into the new `folder`, which must last as long as the run. `changes` are to its settings."""
    groups = _by_wording(memory.entries(languages))
    if len(groups) < FEWEST_SOURCES:
        raise InputError(
            f"The memory has {len(groups)} different sources, and fine-tuning needs at least {FEWEST_SOURCES}. "
            "The model learns from them as it translates, without any training."
        )
    kept_back = min(len(groups) // 10, _MOST_KEPT_BACK)
    test = [group[-1] for group in groups[:kept_back]]
    train = [pair for group in groups[kept_back:] for pair in group]
    preset = make_settings(fine_tuning_preset(str(base_model)))
    settings = make_settings(preset, _for_size(train, preset), changes or {})
    folder = Path(folder).resolve()
    with new_folder(folder) as temporary:
        _write(temporary / "train.jsonl", train)
        _write(temporary / _TEST_FILE, test)
    named = language_keys(languages) if all(languages) else None
    corpus = CorpusSpec(files=(folder / "train.jsonl",), languages=named)
    config = RunConfig(corpus=corpus, base_model=str(base_model), settings=settings)
    return FineTuning(config, kept_back_from(config), len(train), len(test))


def kept_back_from(config: RunConfig) -> CorpusSpec:
    """The test set of a run that `fine_tuning` set up."""
    return config.corpus.model_copy(update={"files": (config.corpus.files[0].with_name(_TEST_FILE),)})


def _by_wording(entries: Iterable[Entry]) -> list[list[Pair]]:
    """Sources with the same words stay together, in an order that is random but always the same.

    A confirmed translation stands for all the imported ones of its words.
    """
    groups = defaultdict(list)
    for entry in entries:
        if words := word_hashes(entry.source):
            groups[hashlib.blake2b(words, digest_size=8).digest()].append(entry)
    chosen = ([entry for entry in group if entry.confirmed] or group for _, group in sorted(groups.items()))
    return [[(without_tags(entry.source), without_tags(entry.target)) for entry in group] for group in chosen]


def _for_size(pairs: list[Pair], preset: Settings) -> dict[str, object]:
    """The preset's few passes over a small memory would be a handful of steps, so its batches are made smaller."""
    tokens = sum(len(target) for _, target in pairs) // _CHARACTERS_PER_TOKEN
    fitting = int(tokens * (preset.epochs or 1)) // _FEWEST_STEPS
    return {"batch_tokens": min(max(fitting, 128), preset.batch_tokens)}


def _write(path: Path, pairs: Iterable[Pair]) -> None:
    with path.open("w", encoding="utf-8") as file:
        for source, target in pairs:
            print(json.dumps({"source": source, "target": target}, ensure_ascii=False), file=file)
