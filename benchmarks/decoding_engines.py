"""The engines that `decoding.py` races. Each loads a Hugging Face folder, and returns what translates sentences."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from measuring import seconds_of

from engine.store.huggingface_folder import importer_for
from engine.store.locate import card_at
from engine.system.runtime import tune_process

BEAM = 4
ALPHA = 0.6
EXTRA_LENGTH = 50
FORCED_LENGTH = 30
Translate = Callable[[list[str]], list[str]]
_TRIAL = "The committee said on Monday that the new rules would come into force next year."


class Setting(NamedTuple):
    folder: Path
    threads: int
    forced: bool  # whether every translation has FORCED_LENGTH tokens
    batch: int  # sentences in a peer's batch

    def length_limit(self, sources: list) -> int:
        return FORCED_LENGTH if self.forced else max(map(len, sources)) + EXTRA_LENGTH

    def batches(self, sources: list) -> list[list[int]]:
        """By length, the longest first."""
        order = sorted(range(len(sources)), key=lambda i: -len(sources[i]))
        return [order[start : start + self.batch] for start in range(0, len(order), self.batch)]


def beamscope(setting: Setting, precision: str) -> Translate:
    from engine import SearchOptions, Translator

    class Forced(SearchOptions):
        def length_limit(self, source_length: int, model_limit: int) -> int:
            return FORCED_LENGTH

    tune_process()
    translator = Translator(setting.folder, device="cpu", threads=setting.threads, precision=precision, raw=True)
    options = (Forced if setting.forced else SearchOptions)(BEAM, ALPHA)

    def translate(sentences: list[str]) -> list[str]:
        translator.model.clear()
        return [each.text for each in translator.translate_lines(sentences, options, split=False)]

    return translate


def tokenizer_of(folder: Path):
    """Ours, for both, so that only the decoding differs."""
    tokenizer = importer_for(folder, folder.name).read_tokenizer(folder)
    return tokenizer, next(iter(card_at(folder).prompts.values()))


def ctranslate2(setting: Setting, precision: str) -> Translate:
    """A file gets a batch on each core. One sentence gets one thread or all, whichever proves faster."""
    sys.modules["torch"] = None  # its converters would import it, and be charged for the memory
    from ctranslate2 import Translator

    tokenizer, prompt = tokenizer_of(setting.folder)
    converted = str(setting.folder.parent / "converted")
    side_by_side = Translator(converted, compute_type=precision, inter_threads=setting.threads, intra_threads=1)
    together = Translator(converted, compute_type=precision, intra_threads=setting.threads)
    ids = tokenizer.target.ids
    unknown = tokenizer.target.unknown_id

    def translate_with(translator: Translator, sentences: list[str]) -> list[str]:
        sources = [list(tokenizer.encode_source(sentence, prompt).pieces) for sentence in sentences]
        results = {}
        for numbers in setting.batches(sources):
            batch = [sources[i] for i in numbers]
            limit = setting.length_limit(batch)
            coming = translator.translate_batch(
                batch, beam_size=BEAM, length_penalty=ALPHA, max_decoding_length=limit, asynchronous=True
            )
            results |= zip(numbers, coming, strict=True)
        best = (results[i].result().hypotheses[0] for i in range(len(sources)))
        return [tokenizer.decode([ids.get(piece, unknown) for piece in pieces]).text for pieces in best]

    alone = min([side_by_side, together] * 3, key=lambda each: seconds_of(translate_with, each, [_TRIAL]))
    return lambda sentences: translate_with(alone if len(sentences) == 1 else side_by_side, sentences)


LOADERS = {"beamscope": beamscope, "ctranslate2": ctranslate2}
