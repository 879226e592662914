"""Each decoder-only model's own prompt for translation, from `resources/prompts.toml`, which explains the fields."""

import re
import tomllib
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import BaseModel

from engine.text.languages import english_name, language_tag, variety_name
from engine.text.scripts import squeeze
from engine.text.tags import without_tags
from engine.text.template import TEXT, Template, Wrapping
from resources import PROMPTS

if TYPE_CHECKING:
    import jinja2

Formality = Literal["formal", "informal"]
TextPairs = tuple[tuple[str, str], ...]  # (source, target)


class PromptAids(NamedTuple):
    """What one sentence's prompt may hold beside it."""

    terms: TextPairs = ()
    matches: TextPairs = ()
    before: str = ""


NO_AIDS = PromptAids()


class PromptFormat(BaseModel, frozen=True, extra="forbid"):
    prompt: str
    closing: str = ""
    wrapping: Wrapping = "chat"
    names: dict[str, str] = {}
    names_varieties: bool = True
    models: str = "(?!)"
    source: str = ""

    @property
    def takes(self) -> frozenset[str]:
        """Which of the aids, and whether a formality."""
        return _variables(self.prompt) & {*PromptAids._fields, "formality"}

    @property
    def needs_source(self) -> bool:
        """Whether it says that the text is in English, unless it is told otherwise."""
        return _variables(self.prompt) & {"source", "knows_source"} == {"source"}

    def template(
        self, source: str, target: str, formality: Formality | None = None, aids: PromptAids = NO_AIDS
    ) -> Template:
        values = {
            "text": TEXT,
            "source": self._name(source or "en"),
            "knows_source": bool(source),
            "target": self._name(target),
            "source_code": language_tag(source or "en"),
            "target_code": language_tag(target),
            "formality": formality,
            "terms": [tuple(map(_one_line, pair)) for pair in aids.terms],
            "matches": [tuple(map(_one_line, pair)) for pair in aids.matches],
            "before": _one_line(aids.before),
        }
        prompt, closing = (_compiled(each).render(values) for each in (self.prompt, self.closing))
        # Nothing tells a model when to stop, if it was tuned neither to chat nor to translate.
        return Template(prompt, self.wrapping != "chat" and not self.source, self.wrapping, closing)

    def _name(self, language: str) -> str:
        return self.names.get(language_tag(language)) or (variety_name if self.names_varieties else english_name)(
            language
        )


@cache
def prompt_formats() -> dict[str, PromptFormat]:
    return {key: PromptFormat(**fields) for key, fields in tomllib.loads(PROMPTS.read_text("utf-8")).items()}


def format_key_for(model: str) -> str:
    """Empty for a model that has no format of its own."""
    return next((key for key, each in prompt_formats().items() if re.search(each.models, model.lower())), "")


def _one_line(text: str) -> str:
    """A user's text can't add a line to the prompt, nor move the sentence's place."""
    return squeeze(without_tags(text)).replace(TEXT, "{ text }")


@cache
def _compiled(template: str) -> "jinja2.Template":
    import jinja2

    return jinja2.Template(template, undefined=jinja2.StrictUndefined)


@cache
def _variables(template: str) -> frozenset[str]:
    from jinja2 import Environment, meta

    return frozenset(meta.find_undeclared_variables(Environment().parse(template)))
