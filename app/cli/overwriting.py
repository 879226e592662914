"""No command's output takes the place of one of its inputs, or of another output."""

from collections.abc import Callable, Iterator
from functools import wraps
from itertools import combinations, product
from pathlib import Path

from engine.system.errors import InputError

_OUTPUTS = "output", "outputs", "exports", "sentences"  # the commands' parameters; every other path is read
_MODELS = "model", "models", "more_models"
# What is read of a model's folder. Other files there, such as last week's report, are the user's to replace.
_OF_A_MODEL = "*config.json", "*tokens*.json", "model.json", "run.json", "tokenizer*", "vocab*", "merges.txt"
_WEIGHTS_AND_VOCABULARIES = "*.safetensors*", "*.bin", "*.model", "*.spm"


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: object) -> None:
        from engine.files.streams import is_stream
        from engine.files.writing import refuse_overwriting

        written = [path for name in _OUTPUTS for path in _paths(arguments.get(name)) if not is_stream(path)]
        written += [path.with_name(f"{path.name}.json") for path in written if ".csv" in path.suffixes]  # its settings
        read = [path for name, value in arguments.items() if name not in _OUTPUTS for path in _paths(value)]
        read += [file for name in _MODELS for file in _model_files(arguments.get(name))]
        for source, output in product(read, written):
            refuse_overwriting(source, output)
        for first, second in combinations(written, 2):
            if first.resolve() == second.resolve() or (first.exists() and second.exists() and first.samefile(second)):
                raise InputError(f"{second} is named for two outputs, and one would be lost. Give each its own name.")
        command(**arguments)

    return run


def _paths(value: object) -> list[Path]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, Path)]


def _model_files(value: object) -> Iterator[Path]:
    names = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
    for name, pattern in product(names, _OF_A_MODEL + _WEIGHTS_AND_VOCABULARIES):
        yield from Path(name).glob(pattern)
