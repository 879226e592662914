"""From a corpus to a run's `data` folder: the validation split, the BPE vocabulary and the encoded pairs.

The folder is a cache: a run copies it from a run beside it that prepared the same corpus the same way.
"""

import hashlib
import heapq
import io
import json
import random
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress, islice
from pathlib import Path

from pydantic import BaseModel
from sentencepiece import SentencePieceTrainer

from engine.corpora.cleaning import screened
from engine.corpora.reading import CorpusReport, read_pairs
from engine.corpora.spec import Pair
from engine.files.archives import holder_of
from engine.files.versions import FORMAT_VERSION, read_stored, write_stored
from engine.files.writing import new_folder
from engine.models.config import ModelConfig, Seq2SeqConfig
from engine.models.families.recurrent import RecurrentConfig
from engine.models.families.transformer import TransformerConfig
from engine.runs.events import CorpusSummary
from engine.runs.integrity import write_checksums
from engine.runs.run import ORIGIN_FILE, VALID_TEXT_FILE, Run, RunConfig
from engine.runs.settings import Settings
from engine.store.card import ModelCard, read_card
from engine.store.folder import read_tokenizer, write_vocabulary
from engine.store.loading import load_translation_model
from engine.system.errors import BeamscopeError, InputError, RunError, SettingError
from engine.system.progress import Progress
from engine.tokenizers.base import Tokenizer
from engine.tokenizers.sentence_piece import SOURCE_MODEL, SentencePieceTokenizer
from engine.training.create import card_for_corpus
from engine.training.dataset import EncodedPair, write_pairs
from engine.translation.tasks import as_trained

_VOCABULARY_SAMPLE = 400_000  # pairs; bounds SentencePiece's memory
_CHUNK = 10_000
_FIXED_PIECES = 256 + 3  # every byte; the end, unknown and pad tokens
_SETTINGS_THAT_SHAPE_DATA = {"vocab_size", "max_tokens", "valid_sources", "split_seed"}


def prepare_data(run: Run, config: RunConfig, progress: Progress) -> CorpusSummary:
    """Returns what was kept and dropped."""
    progress("Reading the corpus", 0, 0)
    # A base model's vocabulary can change under the same name, so its data is never shared.
    key = None if config.base_model else fingerprint(config)
    with new_folder(run.data_folder) as folder:
        found = find_prepared(run, key) if key else None
        if found and _is_sound(found[0]):
            other, summary = found
            _copy(other, run.name, config.settings, folder)
            notes = [*summary.notes, f"The prepared corpus was copied from {other.name}."]
            return summary.model_copy(update={"notes": notes})
        summary = _prepare(run, config, folder, progress)
        write_checksums(folder)
        if key:
            record_origin(folder, key, summary)
        return summary


def _is_sound(other: Run) -> bool:
    try:
        other.require_sound_data()
    except RunError:
        return False
    return True


def _copy(other: Run, name: str, settings: Settings, folder: Path) -> None:
    shutil.copytree(other.data_folder, folder, dirs_exist_ok=True)
    card = read_card(folder)
    own = card.model_copy(update={"name": name, "config": model_config(settings, card.config.vocab_size)})
    write_vocabulary(folder, own, read_tokenizer(folder))


def _prepare(run: Run, config: RunConfig, folder: Path, progress: Progress) -> CorpusSummary:
    """Reads the corpus twice, and keeps only a few bytes of each pair in memory."""
    settings = config.settings
    report = CorpusReport()
    sample, held_out, is_kept = _survey(config, report, progress)
    progress("Learning the vocabulary", 0, 0)
    card, tokenizer = _vocabulary(run, config, sample, report)
    del sample  # its memory is free for the second reading
    prompt = next(iter(card.prompts.values()))
    encoder = _Encoder(as_trained(card, tokenizer), prompt, card.translation_config(), settings.max_tokens)
    valid = list(read_pairs(config.valid)) if config.valid else []

    write_vocabulary(folder, card, tokenizer)
    train = _training_pairs(config, is_kept, held_out, valid, report, progress)
    train_count = write_pairs(folder / "train", encoder.chunks(train))
    # A corpus may be sorted by length, and BLEU reads only the first validation pairs.
    random.Random(settings.split_seed).shuffle(valid)
    valid_text: list[Pair] = []
    valid_count = write_pairs(folder / "valid", encoder.chunks(valid, valid_text))
    if not train_count or not valid_count:
        raise InputError(
            f"No {'validation' if train_count else 'training'} pair is left: all are longer than "
            f"max_tokens ({encoder.max_tokens})."
        )
    (folder / VALID_TEXT_FILE).write_text(json.dumps(valid_text, ensure_ascii=False), encoding="utf-8")
    return CorpusSummary(
        read=report.read,
        train=train_count,
        valid=valid_count,
        dropped=dict(report.dropped + encoder.dropped),
        vocabulary=card.config.vocab_size,
        notes=[note.text for note in report.notes],
        doubtful={str(doubt): count for doubt, count in report.doubtful.items()},
        examples={doubt: list(map(list, pairs)) for doubt, pairs in report.examples.items()},
    )


def _training_pairs(
    config: RunConfig,
    is_kept: bytearray,
    held_out: set[int],
    valid: list[Pair],
    report: CorpusReport,
    progress: Progress,
) -> Iterator[Pair]:
    """The corpus, without the pairs that are held out. Those are added to `valid`."""
    given = set(valid)
    seen = set[Pair]()
    for count, pair in enumerate(compress(read_pairs(config.corpus), is_kept)):
        if count % _CHUNK == 0:
            progress("Encoding the corpus", count, report.kept)
        if held_out and _rank(pair[0], config.settings.split_seed) in held_out:
            valid.append(pair)
            continue
        if pair in given:
            seen.add(pair)
        yield pair
    if seen:
        report.note("overlap", f"{len(seen):,} of the validation pairs are also trained on, which flatters the scores.")


def _rank(source: str, seed: int) -> int:
    """A random number that sources share if they differ only in case, spacing or their closing mark."""
    key = "".join(source.casefold().split()).rstrip(".!?。！？")
    return int.from_bytes(hashlib.blake2b(f"{seed} {key}".encode(), digest_size=8).digest())


def _survey(config: RunConfig, report: CorpusReport, progress: Progress) -> tuple[list[Pair], set[int], bytearray]:
    """A uniform sample of the training pairs, the ranks of the sources to hold out, and whether each pair is kept."""
    settings = config.settings
    chance = random.Random(settings.split_seed)
    sample: list[Pair] = []
    # Ten times as many as are wanted. A tenth of them is then `valid_sources`, or a tenth of a smaller corpus.
    candidates = _Highest(10 * settings.valid_sources)
    is_kept = bytearray()

    def kept_pairs() -> Iterator[Pair]:
        for pair, doubt in screened(config.corpus, report, config.clean):
            is_kept.append(not (doubt and config.clean))
            if is_kept[-1]:
                yield pair

    for count, pair in enumerate(kept_pairs()):
        if count % _CHUNK == 0:
            progress("Reading the corpus", count, 0)
        if count < _VOCABULARY_SAMPLE:
            sample.append(pair)
        else:  # reservoir sampling: every pair so far has the same chance of a place
            place = chance.randrange(count + 1)
            if place < _VOCABULARY_SAMPLE:
                sample[place] = pair
        if config.valid is None:
            candidates.add(_rank(pair[0], settings.split_seed))
    if not sample:
        raise InputError("No pair is left, since all are doubtful. Try without `clean=True`.")
    if config.valid is not None:
        return sample, set(), is_kept
    held_out = set(heapq.nlargest(max(1, len(candidates.kept) // 10), candidates.kept))
    sample = [pair for pair in sample if _rank(pair[0], settings.split_seed) not in held_out]
    if not sample:
        raise InputError("The corpus needs at least two different source sentences, so that one can validate.")
    return sample, held_out, is_kept


class _Highest:
    """Keeps the `most` highest of the different numbers that it is given."""

    def __init__(self, most: int) -> None:
        self.kept: set[int] = set()
        self._most = most
        self._heap: list[int] = []

    def add(self, number: int) -> None:
        if number in self.kept:
            return
        self.kept.add(number)
        heapq.heappush(self._heap, number)
        if len(self._heap) > self._most:
            self.kept.remove(heapq.heappop(self._heap))


def _vocabulary(run: Run, config: RunConfig, sample: list[Pair], report: CorpusReport) -> tuple[ModelCard, Tokenizer]:
    settings = config.settings
    source_language, target_language = report.languages or ("", "")
    if config.base_model:
        loaded = load_translation_model(config.base_model)
        base = card_for_corpus(loaded.card, report.languages, sample)
        changes = {
            "name": run.name,
            "config": base.config.model_copy(update={"dropout": 0 if base.config.decoder_only else settings.dropout}),
            "description": f"Fine-tuned from {base.name}.",
        }
        return base.model_copy(update=changes), loaded.tokenizer
    tokenizer = learn_vocabulary([side for pair in sample for side in pair], settings.vocab_size)
    size = len(tokenizer.target)
    if size < settings.vocab_size:
        report.note(
            "vocabulary", f"The corpus fills a vocabulary of only {size:,} pieces, not {settings.vocab_size:,}."
        )
    shape = model_config(settings, size)
    card = ModelCard(name=run.name, config=shape, source_language=source_language, prompts={target_language: ""})
    return card, tokenizer


def model_config(settings: Settings, vocab_size: int) -> ModelConfig:
    """The shape that `settings` ask for, on one of our vocabularies: it starts with the end token and ends with pad."""
    family = TransformerConfig if settings.family == "transformer" else RecurrentConfig
    shape = settings.model_dump(include=set(family.model_fields) - {"vocab_size", "max_tokens"})
    pad = vocab_size - 1
    return family(**shape, vocab_size=vocab_size, pad_id=pad, start_id=pad, end_id=0, banned_ids=(pad,))


@dataclass
class _Encoder:
    tokenizer: Tokenizer
    prompt: str
    config: Seq2SeqConfig
    max_tokens: int
    dropped: Counter[str] = field(default_factory=Counter)

    def chunks(self, pairs: Iterable[Pair], kept: list[Pair] | None = None) -> Iterator[list[EncodedPair]]:
        """The pairs that are short enough, encoded. Their text is added to `kept`."""
        remaining = iter(pairs)
        while chunk := list(islice(remaining, _CHUNK)):
            encoded: list[EncodedPair] = []
            for pair, (source, target) in zip(chunk, self._encode(chunk), strict=True):
                if max(len(source), len(target)) > self.max_tokens or not self.config.fits(len(source), len(target)):
                    self.dropped[f"more than {min(self.max_tokens, self.config.max_tokens)} tokens"] += 1
                    continue
                encoded.append((source, target))
                if kept is not None:
                    kept.append(pair)
            yield encoded

    def _encode(self, pairs: list[Pair]) -> Iterable[EncodedPair]:
        tokenizer = self.tokenizer
        if self.config.decoder_only:  # a text's pieces depend on the prompt around it
            return [
                (tokenizer.encode_source(source).ids, tokenizer.encode_target(target).ids) for source, target in pairs
            ]
        sources = tokenizer.source.encode_many([source for source, _ in pairs])
        targets = tokenizer.target.encode_many([target for _, target in pairs])
        prompt, frame = tokenizer.prompt_ids(self.prompt), tokenizer.frame
        return zip(
            ([*prompt, *ids, tokenizer.source.end_id, *frame.source_closing] for ids in sources),
            ([*frame.target_opening, *ids, tokenizer.target.end_id] for ids in targets),
            strict=True,
        )


def learn_vocabulary(sentences: Sequence[str], size: int) -> Tokenizer:
    """At most `size` pieces: fewer, if the text has too little to merge. Pad is the last id."""
    characters: set[str] = {" "}
    for sentence in sentences:
        characters.update(sentence)
    # Where an alphabet would crowd out the merges, its rarest characters are spelled in bytes.
    coverage = 1.0 if len(characters) < (size - _FIXED_PIECES) / 2 else 0.9995
    model = io.BytesIO()
    try:
        SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            model_type="bpe",
            vocab_size=max(size - 1, 1),  # the tokenizer adds pad
            hard_vocab_limit=False,
            character_coverage=coverage,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            max_sentence_length=1 << 16,
            eos_id=0,
            unk_id=1,
            bos_id=-1,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as cause:
        least = len(characters) + _FIXED_PIECES
        if size >= least:
            raise
        raise SettingError(f"vocab_size {size} can't hold this corpus's alphabet. Use {least} or more.") from cause
    return SentencePieceTokenizer({SOURCE_MODEL: model.getvalue()})


class _Origin(BaseModel):
    format_version: int = FORMAT_VERSION
    fingerprint: str
    summary: CorpusSummary


def fingerprint(config: RunConfig) -> str:
    """Of the files' bytes, their names (which tell format and language), and all that bears on preparing them."""
    shaping = config.settings.model_dump(include=_SETTINGS_THAT_SHAPE_DATA)
    parts: list[object] = [shaping, config.clean]
    for spec in filter(None, (config.corpus, config.valid)):
        parts.append(spec.model_dump(exclude={"files"}))
        for path in spec.files:
            with holder_of(path).open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256").hexdigest()
            parts.append((path.relative_to(holder_of(path).parent).as_posix(), digest))
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def record_origin(data_folder: Path, fingerprint: str, summary: CorpusSummary) -> None:
    write_stored(data_folder / ORIGIN_FILE, _Origin(fingerprint=fingerprint, summary=summary))


def find_prepared(run: Run, fingerprint: str) -> tuple[Run, CorpusSummary] | None:
    """A neighbour of `run` with this data, and the summary of its corpus."""
    for other in map(Run, run.folder.parent.glob("*")):
        with suppress(BeamscopeError, OSError):
            origin = read_stored(other.data_folder / ORIGIN_FILE, _Origin, BeamscopeError)
            if origin.fingerprint == fingerprint:
                return other, origin.summary
    return None
