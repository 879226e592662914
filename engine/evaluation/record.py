"""What it takes to repeat a result: how each system ran, and on which sentences."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from engine.corpora.spec import options_in_words
from engine.runs.run import RUN_FILE
from engine.search.options import Rules, SearchOptions
from engine.system import VERSION
from engine.text.languages import english_name
from engine.text.wording import counted

_SHOWN_DIGITS = 12  # of a digest
# From the start of a full path to the last separator in its sentence, since a folder's name may have spaces.
_FOLDERS = re.compile(r"""(?<![^\s"'(])(?:[A-Za-z]:|~)?[/\\](?:(?![.:,;] | [/\\]).)*[/\\]""")


@dataclass(frozen=True)
class Provenance:
    """Where a test set's sentences come from."""

    source: str | None = None  # the source lines, or a whole corpus
    reference_files: tuple[str, ...] = ()
    reading: Mapping[str, object] = field(default_factory=dict)  # the fields of its `CorpusSpec` that were set
    title: str = ""  # in the place of its files' names
    rows: int = 0  # in the files, those that were dropped included
    kept_rows: Sequence[int] = field(default=(), repr=False)
    part: range | None = None  # of the kept rows
    sentences: int = 0
    references: int = 1
    sha256: str = ""  # of the sentences as they were scored

    @property
    def files(self) -> tuple[str, ...]:
        return (self.source, *self.reference_files) if self.source else self.reference_files

    @property
    def name(self) -> str:
        return self.title or ", ".join(Path(file).name for file in self.files) or "pairs given by a program"

    def in_words(self) -> str:
        facts = [", ".join(self.files) or self.name, self.size(), *options_in_words(self.reading)]
        return "; ".join([*facts, f"SHA-256 {self.sha256[:_SHOWN_DIGITS]}"])

    def shared(self) -> "Provenance":
        files = tuple(map(short_name, self.reference_files))
        return replace(self, source=self.source and short_name(self.source), reference_files=files)

    def size(self) -> str:
        size = counted(self.sentences, "sentence")
        if self.part:
            step = f" in steps of {self.part.step}" * (self.part.step != 1)
            size = f"sentences {self.part[0] + 1:,} to {self.part[-1] + 1:,}{step} of {len(self.kept_rows):,}"
        return f"{size} with {self.references} references" if self.references > 1 else size

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name not in ("title", "rows", "kept_rows")}
        part = self.part and {"start": self.part.start, "stop": self.part.stop, "step": self.part.step}
        return {"name": self.name} | fields | {"part": part}


@dataclass(frozen=True)
class SystemSetup:
    """How one system's translations came about. Finished output has only its languages and its file."""

    source_language: str = ""
    target_language: str = ""
    file: str | None = None
    models: tuple[str, ...] = ()  # several make an ensemble; in the place of a run, its checkpoint
    revisions: tuple[str, ...] = ()  # of those from the hub
    task: str = "translate"
    prompt: str | None = None
    search: SearchOptions | None = None
    precision: str | None = None
    device: str | None = None
    raw: bool = False
    glossary: str | None = None  # its size and digest
    memory: str | None = None  # its size, and how it is used
    learn: bool = False

    @property
    def direction(self) -> str:
        source, target = (english_name(each) if each else "" for each in (self.source_language, self.target_language))
        if source or target:
            languages = f"{source or 'an unnamed language'} to {target or 'an unnamed language'}"
        else:
            languages = "unnamed languages"
        return languages if self.task == "translate" else f"{languages}, task {self.task}"

    def facts(self) -> dict[str, str]:
        """Each in words, by its name, the most telling first. Empty for what doesn't apply."""
        search = self.search
        facts = {"direction": self.direction}
        if search:
            heads = ",".join(":".join(map(str, head)) for head in sorted(search.heads_off))
            rules = {name: value for name, value in _rules(search).items() if value != getattr(Rules, name)}
            facts |= {
                "beam": f"beam {search.beam}",
                "alpha": f"alpha {search.alpha:g}",
                "length rule": f"length rule {search.length_rule}",
                "extra length": f"extra length {search.extra_length}",
                "rules": ", ".join(f"{name} {value}" for name, value in rules.items()),
                "sampling": ", ".join(f"{name} {value}" for name, value in search.sampling.items()),
                "heads off": heads and f"heads off {heads}",
                "precision": f"{self.precision} on {self.device}",
                "raw": "raw" if self.raw else "prepared and restored",
                "prompt": "" if self.prompt is None else f"prompt {self.prompt!r}",
                "glossary": f"glossary of {self.glossary}" if self.glossary else "",
                "memory": f"memory of {self.memory}" if self.memory else "",
                "learning": "learning each reference" * self.learn,
            }
        revisions = f" at revision {', '.join(self.revisions)}" if self.revisions else ""
        return facts | {"origin": " + ".join(self.models) + revisions or self.file or ""}

    def in_words(self, but: Sequence[str] = ()) -> str:
        facts = self.facts()
        origin = facts.pop("origin")
        return "; ".join(filter(None, [origin, *(text for name, text in facts.items() if name not in but)]))

    def shared(self) -> "SystemSetup":
        return replace(self, file=self.file and short_name(self.file), models=tuple(map(short_name, self.models)))

    def with_models(self, models: tuple[str, ...]) -> "SystemSetup":
        """Equal for two systems that were asked for alike."""
        return replace(self, models=models, revisions=(), precision=None, source_language="")

    def to_json(self) -> dict[str, Any]:
        own = self.search
        search = own and vars(own) | {"heads_off": sorted(own.heads_off), "rules": _rules(own)}
        return vars(self) | {"search": search, "beamscope": VERSION}


def short_name(name: str) -> str:
    """A path without the user's folders, for what is made to be shared. A hub name stays whole."""
    path = Path(name)
    try:
        if not (path.is_absolute() or name.startswith((".", "~")) or (path.parts and Path(path.parts[0]).exists())):
            return name
    except OSError:  # too long for a path
        return name
    parts = path.resolve().parts if path.name in ("", "..") else path.absolute().parts
    in_a_run = len(parts) > 3 and parts[-2] in ("checkpoints", "snapshots", "averages", "data")
    return "/".join(parts[-3 if in_a_run and Path(*parts[:-2], RUN_FILE).exists() else -1 :])


def shared_name(model: str) -> str:
    """Of a system, which may be an ensemble."""
    return " + ".join(map(short_name, model.split(" + ")))


def shared_command(command: str | None) -> str | None:
    def shortened(word: str) -> str:
        flag, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
        return flag + equals + (short_name(value) if re.search(r"[/\\]", value) else value)

    return command and shlex.join(map(shortened, shlex.split(command)))


def shared_message(message: str) -> str:
    return _FOLDERS.sub("", message)


def distinct_names(names: Sequence[str], setups: Sequence[SystemSetup]) -> list[str]:
    """Systems of one name get the first fact that tells them apart or, failing that, a number."""
    told = []
    for name, setup in zip(names, setups, strict=True):
        namesakes = [each.facts() for other, each in zip(names, setups, strict=True) if other == name]
        own = setup.facts()
        differing = [fact for fact in own if len({each.get(fact) for each in namesakes}) > 1]
        told.append(f"{name} ({own[differing[0]] or f'no {differing[0]}'})" if differing else name)
    counts = Counter(told)
    return [f"{name} #{number}" if counts[name] > 1 else name for number, name in enumerate(told, 1)]


def _rules(search: SearchOptions) -> dict[str, object]:
    """Those that a user can set."""
    return {name: getattr(search.rules, name) for name in ("min_length", "max_length", "no_repeat", "stop")}
