"""The models worth downloading, their published quality, and which of them serve a pair of languages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from pydantic import BaseModel, TypeAdapter

from engine.store.capacity import TYPING_SECONDS, Computer, Fit, Size, best_fit, total_size
from engine.store.card import CARD_FILE
from engine.store.locate import STARTER_NAME, ModelInfo
from engine.text.languages import english_name, is_written_by, language_code, language_tag, same_language, variety_name
from engine.text.wording import size_in_words
from resources import CATALOGUE, OPUS_MT_PAIRS, QUALITY

_OPUS_MT = "Helsinki-NLP/opus-mt-"
# Places in `Quality.order` that stand for many models.
_STRONG_OPUS_MT = "strong OPUS-MT"
_OTHER_OPUS_MT = "other OPUS-MT"
_SMALL_MEGABYTES = 1000


class CatalogueEntry(BaseModel, frozen=True):
    name: str
    summary: str
    languages: str  # in words
    sources: str = ""  # codes, between spaces; it translates each of them into each of `targets`
    targets: str = ""  # if empty, the same
    megabytes: int
    bits: int = 32  # of each stored weight
    licence: str
    tried: bool = False  # whether Beamscope has been checked with its real weights
    featured: bool = True  # else it is only offered for its languages
    alignment_heads: tuple[tuple[int, int], ...] = ()  # (layer, head) of cross attention
    alignment_threshold: float | None = None
    omission_limits: dict[str, float] = {}  # by target language; `benchmarks/real_text.py --calibrate` finds them

    @property
    def size(self) -> Size:
        return Size(self.megabytes, self.bits)

    @property
    def sides(self) -> tuple[list[str], list[str]]:
        """The languages that it reads, and that it writes."""
        return self.sources.split(), (self.targets or self.sources).split()


class Comparison(BaseModel, frozen=True):
    """One published table. Its scores mean nothing beside another's."""

    measure: str
    source: str
    margin: float = 0  # within which two scores are a tie
    scores: dict[str, float]  # by model


class PairScores(BaseModel, frozen=True):
    """OPUS-MT's models differ too much to share a place: some learned from little but religious texts."""

    measure: str
    source: str
    strong_within: float  # of the reference system. NLLB's usual distance from it
    scores: dict[str, tuple[float, float]]  # by pair: OPUS-MT's, and the reference system's


class Quality(BaseModel, frozen=True):
    """No table holds every model, so `order` joins them. A test holds it to each."""

    order: tuple[str, ...]  # the best first
    comparisons: tuple[Comparison, ...]
    opus_mt: PairScores

    def rank(self, name: str) -> int:
        if name not in self.order and name.startswith(_OPUS_MT):
            own, reference = self.opus_mt.scores.get(name.removeprefix(_OPUS_MT), (0, 100))
            is_strong = "-tc-big-" in name or reference - own <= self.opus_mt.strong_within
            name = _STRONG_OPUS_MT if is_strong else _OTHER_OPUS_MT
        return self.order.index(name) if name in self.order else len(self.order)

    def evidence(self, name: str) -> str:
        if pair := self.opus_mt.scores.get(name.removeprefix(_OPUS_MT)):
            return f"{self.opus_mt.measure}: {pair[0]:g}, and Google Translate {pair[1]:g} ({self.opus_mt.source})."
        found = (
            f"{each.measure}: {each.scores[name]:g} ({each.source})."
            for each in self.comparisons
            if name in each.scores
        )
        return next(found, "")


@cache
def catalogue() -> dict[str, CatalogueEntry]:
    entries = TypeAdapter(list[CatalogueEntry]).validate_json(CATALOGUE.read_bytes())
    return {entry.name: entry for entry in entries}


@cache
def quality() -> Quality:
    return Quality.model_validate_json(QUALITY.read_bytes())


@cache
def opus_mt_pairs() -> tuple[tuple[str, str], ...]:
    """(source, target), as the models' names spell them."""
    lines = [line.split() for line in OPUS_MT_PAIRS.read_text("utf-8").splitlines() if not line.startswith("#")]
    return tuple((source, target) for source, *targets in lines for target in targets)


def opus_mt_entry(source: str, target: str) -> CatalogueEntry:
    name = f"{_OPUS_MT}{source}-{target}"
    return catalogue().get(name) or CatalogueEntry(
        name=name,
        summary="OPUS-MT, made for this pair alone. Its size varies a little.",
        languages=f"{english_name(source)} → {english_name(target)}",
        sources=source,
        targets=target,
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
    size: Size
    fit: Fit | None  # None if this computer has no room for it
    is_installed: bool
    tried: bool  # whether Beamscope has been checked with its real weights
    is_for_the_pair: bool = True  # else it is a chat model, which can be asked for any
    via: str = ""  # a model that first translates into English

    @property
    def rank(self) -> float:
        """Two models in a row come just after the weaker."""
        own = quality().rank(self.model)
        return max(own, quality().rank(self.via)) + 0.5 if self.via else own

    @property
    def keeps_up_with_typing(self) -> bool:
        return self.fit is not None and self.fit.seconds <= TYPING_SECONDS

    @property
    def facts(self) -> str:
        is_slow = self.fit and not self.keeps_up_with_typing
        pace = [f"about {self.fit.seconds:.0f} s a sentence"] if self.fit and is_slow else []
        licence = f"licence {self.licence}" + " (not for paid work)" * ("-nc-" in self.licence)
        return ", ".join([size_in_words(self.size.megabytes), licence, *pace])

    @property
    def about(self) -> str:
        room = "" if self.fit else "It needs more memory than this computer has."
        if self.fit and self.fit.precision == "int8":
            room = "It fits this computer only when rounded to 8 bits, so it will run in Fast mode."
        tried = "" if self.tried else "Beamscope has been checked with models of its shape, but not its real weights."
        evidence = "" if self.via else quality().evidence(self.model)
        return " ".join(filter(None, [room, self.summary, evidence, tried]))


def offers(source: str, target: str, installed: Sequence[ModelInfo], computer: Computer) -> list[Offer]:
    """The best first, and last those that don't fit. Models of unknown quality, and the starter, follow the others."""
    if same_language(source, target):
        return []

    def serves(sources: Sequence[str], targets: Sequence[str]) -> bool:
        return any(same_language(source, each) for each in sources) and is_written_by(target, targets)

    entries = [opus_mt_entry(*pair) for pair in opus_mt_pairs() if serves(pair[:1], pair[1:])]
    entries += [each for each in catalogue().values() if serves(*each.sides)]
    found = {entry.name: _download_offer(entry, computer) for entry in entries}
    here = [info for info in installed if info.model in found or serves(*_languages_of(info))]
    found |= {info.model: _installed_offer(info, computer) for info in here}
    for info in installed:
        if info.card.chats and not _languages_of(info)[1]:
            found[info.model] = replace(_installed_offer(info, computer), is_for_the_pair=False)

    ranked = list(found.values())
    if not any(map(_is_small, ranked)):
        ranked += _pivot(source, target, installed, computer)
    return sorted(
        ranked, key=lambda each: (not each.fit, not each.is_for_the_pair, each.model == STARTER_NAME, each.rank)
    )


def _is_small(offer: Offer) -> bool:
    return offer.is_for_the_pair and offer.size.megabytes <= _SMALL_MEGABYTES and offer.model != STARTER_NAME


def _pivot(source: str, target: str, installed: Sequence[ModelInfo], computer: Computer) -> list[Offer]:
    """Pivot translation: the best small model into English, and then the best out of it."""
    if "en" in (language_code(source), language_code(target)):
        return []
    legs = [filter(_is_small, offers(*pair, installed, computer)) for pair in ((source, "en"), ("en", target))]
    first, second = (next(leg, None) for leg in legs)
    if not (first and second):
        return []
    size = total_size([first.size, second.size])
    both = Offer(
        second.model,
        " + ".join(each.name.rpartition("/")[2] for each in (first, second)),
        "Two small models in a row, through English. What English doesn't tell apart, such as formal address, is lost.",
        " and ".join(dict.fromkeys([first.licence, second.licence])),
        size,
        best_fit(size, computer),
        first.is_installed and second.is_installed,
        first.tried and second.tried,
        via=first.model,
    )
    return [both]


def recommended(ranked: Sequence[Offer]) -> tuple[Offer | None, Offer | None]:
    """The best that keeps up with typing, and the best that fits."""
    fitting = [offer for offer in ranked if offer.fit and offer.is_for_the_pair]
    return next((offer for offer in fitting if offer.keeps_up_with_typing), None), next(iter(fitting), None)


def known_languages(installed: Sequence[ModelInfo]) -> dict[str, str]:
    """The tag and the English name of each language that some model reads or writes, in the names' order."""
    spelled = {language for pair in opus_mt_pairs() for language in pair}
    for entry in catalogue().values():
        spelled.update(*entry.sides)
    tags = set(map(language_tag, spelled))  # with the varieties that the catalogue names
    tags.update(language_code(each) for info in installed for side in _languages_of(info) for each in side)
    names = {tag: variety_name(tag) for tag in tags if tag}
    return dict(sorted(names.items(), key=lambda pair: pair[1].casefold()))


def _languages_of(info: ModelInfo) -> tuple[Sequence[str], Sequence[str]]:
    """A model's files may name only a group of languages, or no source at all. The catalogue then knows more."""
    card = info.card
    sources, targets = entry.sides if (entry := catalogue().get(info.model)) else ([], [])
    return (*card.source_languages, *sources), card.target_languages or targets


def _installed_offer(info: ModelInfo, computer: Computer) -> Offer:
    entry = catalogue().get(info.model)
    return Offer(
        model=info.model,
        name=info.card.name,
        summary=entry.summary if entry else info.card.description,
        licence=info.card.licence or (entry.licence if entry else "not stated"),
        size=info.size,
        fit=best_fit(info.size, computer),
        is_installed=True,
        tried=entry.tried if entry else (info.folder / CARD_FILE).is_file(),  # one of Beamscope's own
    )


def _download_offer(entry: CatalogueEntry, computer: Computer) -> Offer:
    fit = best_fit(entry.size, computer)
    return Offer(entry.name, entry.name, entry.summary, entry.licence, entry.size, fit, False, entry.tried)
