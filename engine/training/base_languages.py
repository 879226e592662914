"""Which of its language pairs a model is fine-tuned for."""

from engine.store.card import ModelCard
from engine.system.errors import SettingError


def narrowed(base: ModelCard, languages: tuple[str, str] | None) -> ModelCard:
    """The card with one pair: the corpus's `languages`, where `base` has a choice."""
    if base.config.continues:
        raise SettingError(f"{base.name} is a decoder-only model. Only an encoder-decoder can be fine-tuned.")
    source, target = _pair(base, *languages or ("", ""))
    changes = {
        "source_language": source,
        "prompts": {target: base.prompts[target]},
        "needs_target": False,
        "source_tokens": {each: token for each, token in base.source_tokens.items() if each == source},
        "target_tokens": {each: token for each, token in base.target_tokens.items() if each == target},
    }
    return base.model_copy(update=changes)


def _pair(base: ModelCard, source: str, target: str) -> tuple[str, str]:
    if base.needs_target and not target:
        raise SettingError(
            f"{base.name} translates into {len(base.prompts)} languages, and the corpus doesn't name its own. "
            "Name them with `languages=…`."
        )
    try:
        target = base.target_language(target if len(base.prompts) > 1 else None)
        if len(base.source_tokens) > 1:
            return base.pick_source(source), target
    except SettingError as cause:
        raise SettingError(f"{cause} Name one of them with `languages=…`.") from cause
    return base.find_source(source) or base.source_language, target
