"""What a user can ask of the search, and how hypotheses are scored."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from engine.models.config import Head, Seq2SeqConfig
from engine.system.errors import SettingError

LengthRule = Literal["gnmt", "power"]
# When a sentence's search is over: once nothing can improve its n-best; once a beam's worth of hypotheses has ended;
# or once the best live one, if it ended now, would beat none of those. The last two are `transformers`' ways.
Stop = Literal["exact", "full beam", "no gain"]
MAX_BEAM = 64
MAX_ALPHA = 5.0
MAX_TEMPERATURE = 10.0
MAX_REPETITION_PENALTY = 10.0
MAX_SEED = 2**31 - 1
SAMPLING_FIELDS = ("sample", "temperature", "top_k", "top_p", "seed", "repetition_penalty")


@dataclass(frozen=True)
class Rules:
    """What a task asks of the search. Translation asks nothing. Lengths count the end token."""

    min_length: int = 0
    max_length: int | None = None  # in the place of the source's length plus `extra_length`
    no_repeat: int = 0  # no run of so many tokens is written twice
    stop: Stop = "exact"
    unscored: int = 0  # first tokens of the prefix that count in a score's length, but not in its log P
    end_ids: tuple[int, ...] = field(default=(), repr=False)  # beside the model's own


@dataclass(frozen=True, repr=False)
class SearchOptions:
    beam: int = 4
    alpha: float = 0.6
    length_rule: LengthRule = "gnmt"
    n_best: int = 1
    extra_length: int = 50  # a translation has at most the source's tokens plus these
    heads_off: frozenset[Head] = frozenset()
    rules: Rules = field(default=Rules())
    sample: bool = False  # draw `n_best` samples in the place of the beam search. The next four shape them
    temperature: float = 1.0  # 0 takes the likeliest token
    top_k: int = 0  # 0 keeps every token
    top_p: float = 1.0
    seed: int = 0
    repetition_penalty: float = 1.0

    def __post_init__(self) -> None:
        if not 1 <= self.beam <= MAX_BEAM:
            raise SettingError(f"The beam width must be from 1 to {MAX_BEAM}, not {self.beam}.")
        if not 1 <= self.n_best <= self.beam:
            raise SettingError(f"n-best must be from 1 to the beam width ({self.beam}), not {self.n_best}.")
        if not 0 <= self.alpha <= MAX_ALPHA:
            raise SettingError(f"Alpha must be from 0 to {MAX_ALPHA:g}, not {self.alpha}.")
        if self.length_rule not in get_args(LengthRule):
            raise SettingError(f"The length rule must be gnmt or power, not {self.length_rule}.")
        if self.extra_length < 0:
            raise SettingError(f"The extra length can't be negative: {self.extra_length}.")
        if not 0 <= self.temperature <= MAX_TEMPERATURE:
            raise SettingError(f"The temperature must be from 0 to {MAX_TEMPERATURE:g}, not {self.temperature}.")
        if self.top_k < 0:
            raise SettingError(f"Top-k can't be negative: {self.top_k}. 0 keeps every token.")
        if not 0 < self.top_p <= 1:
            raise SettingError(f"Top-p must be above 0 and at most 1, not {self.top_p}.")
        if not 0 <= self.seed <= MAX_SEED:
            raise SettingError(f"The seed must be from 0 to {MAX_SEED}, not {self.seed}.")
        if not 1 <= (penalty := self.repetition_penalty) <= MAX_REPETITION_PENALTY:
            raise SettingError(f"The repetition penalty must be from 1 to {MAX_REPETITION_PENALTY:g}, not {penalty}.")

    def __repr__(self) -> str:
        """A work stores a digest of it with each draft, so a later field shows only where it is set."""
        names = ["beam", "alpha", "length_rule", "n_best", "extra_length", "heads_off"]
        return f"SearchOptions({', '.join(f'{name}={getattr(self, name)!r}' for name in (*names, *self.sampling))})"

    @property
    def sampling(self) -> dict[str, Any]:
        """Those of the `SAMPLING_FIELDS` that are set."""
        own = {name: getattr(self, name) for name in SAMPLING_FIELDS}
        return {name: value for name, value in own.items() if value != getattr(SearchOptions, name)}

    def length_limit(self, source_length: int, model_limit: int) -> int:
        return min(self.rules.max_length or source_length + self.extra_length, model_limit)

    def limit_for(self, config: Seq2SeqConfig, source_length: int, prefix_length: int) -> int:
        """The most tokens that may be written."""
        return self.length_limit(max(source_length, prefix_length), config.longest_target(source_length))

    def end_ids(self, config: Seq2SeqConfig) -> tuple[int, ...]:
        return (*config.end_ids, *self.rules.end_ids)

    def penalty(self, length: int) -> float:
        """What log P is divided by. The length counts the end token."""
        return float(((5 + length) / 6 if self.length_rule == "gnmt" else length) ** self.alpha)

    def score(self, log_prob: float, length: int) -> float:
        return log_prob / self.penalty(length)
