"""The models worth downloading, and which of them serve a pair of languages."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pydantic import BaseModel, TypeAdapter

from engine.store.capacity import memory_megabytes
from engine.store.card import CARD_FILE
from engine.store.locate import STARTER_NAME, ModelInfo
from engine.text.languages import english_name, language_code
from resources import CATALOGUE, OPUS_MT_PAIRS

_OPUS_MT_PATTERN = "Helsinki-NLP/opus-mt-en-de"  # the others have its shape


class CatalogueEntry(BaseModel, frozen=True):
    name: str
    summary: str
    languages: str  # in words
    sources: str = ""  # codes, between spaces; it translates each of them into each of `targets`
    targets: str = ""
    shape: str
    megabytes: int
    bits: int = 32  # of each stored weight
    licence: str
    tried: bool = False  # whether Beamscope has been checked with its real weights
    featured: bool = True  # else it is only offered for its languages
    alignment_heads: tuple[tuple[int, int], ...] = ()  # (layer, head) of cross attention
    alignment_threshold: float | None = None
    omission_limits: dict[str, float] = {}  # by target language; `benchmarks/real_text.py --calibrate` finds them

    @property
    def memory_megabytes(self) -> float:
        return memory_megabytes(self.megabytes, self.bits)


@cache
def catalogue() -> dict[str, CatalogueEntry]:
    entries = TypeAdapter(list[CatalogueEntry]).validate_json(CATALOGUE.read_bytes())
    return {entry.name: entry for entry in entries}


@cache
def opus_mt_pairs() -> tuple[tuple[str, str], ...]:
    """(source, target), as the models' names spell them."""
    lines = [line.split() for line in OPUS_MT_PAIRS.read_text("utf-8").splitlines() if not line.startswith("#")]
    return tuple((source, target) for source, *targets in lines for target in targets)


def opus_mt_entry(source: str, target: str) -> CatalogueEntry:
    name = f"Helsinki-NLP/opus-mt-{source}-{target}"
    return catalogue().get(name) or CatalogueEntry(
        name=name,
        summary="OPUS-MT, made for this pair alone. Its size varies a little.",
        languages=f"{english_name(source)} → {english_name(target)}",
        sources=source,
        targets=target,
        shape=catalogue()[_OPUS_MT_PATTERN].shape,
        megabytes=300,
        licence="apache-2.0 or cc-by-4.0",
        featured=False,
    )


@dataclass(frozen=True)
class Offer:
    model: str  # what to open it by
    name: str
    summary: str
    licence: str
    megabytes: float
    memory_megabytes: float
    is_installed: bool
    tried: bool  # whether Beamscope has been checked with its real weights


def offers(source: str, target: str, installed: Sequence[ModelInfo]) -> list[Offer]:
    """Installed ones first, the starter last of them. Small ones come early, and those are made for the pair."""
    pair = language_code(source), language_code(target)
    if pair[0] == pair[1]:
        return []
    here = [_installed_offer(info) for info in installed if _serves(*_languages_of(info), pair)]
    asked = [_installed_offer(info) for info in installed if info.card.chats and pair[0] != pair[1]]  # by a prompt
    entries = [opus_mt_entry(*each) for each in opus_mt_pairs() if tuple(map(language_code, each)) == pair]
    entries += [each for each in catalogue().values() if _serves(each.sources.split(), each.targets.split(), pair)]
    names = {info.model for info in installed}
    elsewhere = {entry.name: _download_offer(entry) for entry in entries if entry.name not in names}
    here.sort(key=lambda offer: (offer.model == STARTER_NAME, offer.megabytes))
    last = [offer for offer in asked if offer not in here]
    return here + sorted(elsewhere.values(), key=lambda offer: offer.megabytes) + last


def known_languages(installed: Sequence[ModelInfo]) -> dict[str, str]:
    """The code and the English name of each language that some model reads or writes, in the names' order."""
    spelled = {language for pair in opus_mt_pairs() for language in pair}
    for entry in catalogue().values():
        spelled.update(entry.sources.split(), entry.targets.split())
    for info in installed:
        spelled.update(*_languages_of(info))
    codes = set(filter(None, map(language_code, spelled)))
    return {code: english_name(code) for code in sorted(codes, key=lambda code: english_name(code).casefold())}


def _serves(sources: Sequence[str], targets: Sequence[str], pair: tuple[str, str]) -> bool:
    return pair[0] in map(language_code, sources) and pair[1] in map(language_code, targets)


def _languages_of(info: ModelInfo) -> tuple[Sequence[str], Sequence[str]]:
    """A model's files may name only a group of languages, or no source at all. The catalogue then knows more."""
    card = info.card
    entry = catalogue().get(info.model)
    if entry is None:
        return card.source_languages, card.target_languages
    return (*card.source_languages, *entry.sources.split()), card.target_languages or entry.targets.split()


def _installed_offer(info: ModelInfo) -> Offer:
    entry = catalogue().get(info.model)
    return Offer(
        model=info.model,
        name=info.card.name,
        summary=entry.summary if entry else info.card.description,
        licence=info.card.licence or "not stated",
        megabytes=info.megabytes,
        memory_megabytes=memory_megabytes(info.megabytes, info.bits),
        is_installed=True,
        tried=entry.tried if entry else (info.folder / CARD_FILE).is_file(),  # one of Beamscope's own
    )


def _download_offer(entry: CatalogueEntry) -> Offer:
    return Offer(
        model=entry.name,
        name=entry.name,
        summary=entry.summary,
        licence=entry.licence,
        megabytes=entry.megabytes,
        memory_megabytes=entry.memory_megabytes,
        is_installed=False,
        tried=entry.tried,
    )
