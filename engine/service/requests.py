"""What a front can ask of the models, and what it gets back. `handlers.py` has the answers, in the same order.

The window imports this as it starts, so the modules that are slow to import are named for typing only.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from engine.corpora.spec import CorpusSpec
from engine.glossary.glossary import NO_GLOSSARY, Glossary
from engine.models.config import Head
from engine.runs.example_batch import ExampleBatch
from engine.search.options import SearchOptions
from engine.search.results import Candidate
from engine.service.worker import IOJob, Request
from engine.store.capacity import Computer
from engine.store.card import ModelCard
from engine.system.errors import BeamscopeError
from engine.text.check import Check
from engine.text.tokens import Prefix, Tokens
from engine.translation.tasks import TaskChoice

if TYPE_CHECKING:  # ruff doesn't see a name that only a base class quotes
    from engine.evaluation.report import Evaluation  # noqa: F401
    from engine.evaluation.sweep_report import Sweep  # noqa: F401
    from engine.inspection.alignment import Alignment  # noqa: F401
    from engine.inspection.architecture import Activation, Block  # noqa: F401
    from engine.inspection.maps import Attention, InsideHead  # noqa: F401
    from engine.inspection.search_tree import SearchTree  # noqa: F401
    from engine.inspection.why import answers
    from engine.memory.store import Memory
    from engine.runs.events import Sample
    from engine.studies.findings import Findings  # noqa: F401
    from engine.studies.study import Study
    from engine.translation.preprocess.prepare import Prepared
    from engine.translation.results import Influence, Sentence, Translation, WordChoice


@dataclass(frozen=True)
class MemoryChoice:
    memory: "Memory"
    learning: bool
    revision: int  # so that a request is another one once the memory has changed


@dataclass(frozen=True)
class ModelChoice:
    models: tuple[str, ...]  # several make an ensemble
    language: str | None = None
    raw: bool = False  # the model alone, with nothing prepared or restored
    fast: bool = False  # in int8
    glossary: Glossary = field(default=NO_GLOSSARY, repr=False)
    memory: MemoryChoice | None = field(default=None, repr=False)
    source: str | None = None  # the language to translate from
    task: TaskChoice = field(default_factory=TaskChoice)
    via: str | None = None  # a model that first translates into English


@dataclass(frozen=True)
class OpenModel:
    choice: ModelChoice
    name: str
    card: ModelCard
    device: str
    precision: str
    run: Path | None  # the run that it comes from
    examples: tuple[str, ...]  # that run's validation sources
    has_arbitrary_target: bool = False  # it has many, and none of them was asked for
    mask: str = ""  # the mask token of an encoder that can fill one
    computer: Computer | None = None  # with its GPU, which only torch can see
    only_int8: bool = False  # there is no room for it in any other precision


@dataclass(frozen=True)
class Load(Request[OpenModel]):
    """Makes it the model in use. It must be on this computer already."""

    model: ModelChoice


@dataclass(frozen=True)
class BackendState:
    precision: str
    compiling: IOJob[None] | None  # until this has run, the model makes do with float32


@dataclass(frozen=True)
class PrepareBackend(Request[BackendState]):
    """Readies an open model in the precision that it should have by now."""

    model: ModelChoice


@dataclass(frozen=True)
class Close(Request[str]):
    """Lets go of a model's files, in every ensemble too. Answers with its name."""

    model: str


@dataclass(frozen=True)
class Export(Request[Path]):
    model: str
    output: Path


# Translating, completing and checking text.


@dataclass(frozen=True)
class Translated:
    request: "Translate"
    translations: "list[Translation]"  # one for each text
    seconds: float
    slowdown: str | None  # why decoding is slower than the device allows, if it is


@dataclass(frozen=True)
class Translate(Request[Translated]):
    """Each text is one segment: it isn't split, nor checked."""

    model: ModelChoice
    texts: tuple[str, ...]
    options: SearchOptions
    prefix: Prefix = ""
    preceding: tuple[str, ...] = ()  # the text before each, for a model that takes it
    apostrophe: str = "'"  # the document's


@dataclass(frozen=True)
class Completed:
    request: "Complete"
    rest: str
    is_whole: bool


@dataclass(frozen=True)
class Complete(Request[Completed]):
    """What should follow the typed start of a translation. It reports the first word ahead of the rest."""

    model: ModelChoice
    source: str
    typed: str
    options: SearchOptions


@dataclass(frozen=True)
class WeighWords(Request[list["WordChoice"]]):
    """The words that could follow `before` in a translation."""

    model: ModelChoice
    source: str
    before: str
    options: SearchOptions


@dataclass(frozen=True)
class FindInfluence(Request[list["Influence"]]):
    """The words of a candidate that the memory made likelier."""

    model: ModelChoice
    sentence: "Sentence"
    rank: int
    options: SearchOptions


@dataclass(frozen=True)
class CheckSegments(Request[list[tuple[Check, ...]]]):
    model: ModelChoice
    subjects: "tuple[Translation | tuple[str, str], ...]"  # the model's own, or anyone's as (source, translation)


@dataclass(frozen=True)
class TranslatedFile:
    output: Path
    warnings: list[str]


@dataclass(frozen=True)
class TranslateFile(Request[TranslatedFile]):
    model: ModelChoice
    source: Path
    output: Path
    options: SearchOptions
    encoding: str = "utf-8"


WordLinks = tuple[tuple[int, int], ...]  # where a source word starts, and where its counterpart does


@dataclass(frozen=True)
class Passage:
    text: str
    is_html: bool = False
    wants_links: bool = False  # of plain text


class TranslatedPassage(NamedTuple):
    text: str
    links: WordLinks = ()


PassageResults = list[TranslatedPassage | BeamscopeError]


@dataclass(frozen=True)
class TranslatePassages(Request[PassageResults]):
    """For other programs, so with the usual search, whatever the window has set."""

    model: ModelChoice
    passages: tuple[Passage, ...]


# Attention, alignment, the search tree and studies.


Target = str | tuple[int, ...] | Tokens  # a translation: text, token ids, or a candidate's tokens


@dataclass(frozen=True)
class Inspected:
    request: "Inspect"
    attention: "Attention"
    aligning_head: Head | None  # the one that shows the alignment best


@dataclass(frozen=True)
class Inspect(Request[Inspected]):
    model: ModelChoice
    source: "str | Prepared"  # text, or what the model read of a sentence
    target: Target | None  # None is the model's own translation
    options: SearchOptions


@dataclass(frozen=True)
class AlignWords(Request["Alignment"]):
    of: Inspect


@dataclass(frozen=True)
class InspectControl(Request["Attention"]):
    of: Inspect


@dataclass(frozen=True)
class ReadBlock(Request["Activation"]):
    of: Inspect
    block: "Block"
    layer: int


@dataclass(frozen=True)
class LookInside(Request["InsideHead"]):
    of: Inspect
    head: Head
    row: int


@dataclass(frozen=True)
class TraceSearch(Request["SearchTree"]):
    model: ModelChoice
    source: "str | Prepared"
    options: SearchOptions
    prefix: Prefix = ""


@dataclass(frozen=True)
class SaveWebPage(Request[None]):
    of: Inspect
    prefix: Prefix
    found: "tuple[answers.Found, ...]"
    path: Path


@dataclass(frozen=True)
class RunStudy(Request["Findings"]):
    model: ModelChoice
    study: "Study"
    options: SearchOptions
    folder: Path  # in which it is kept
    run: Path | None = None  # whose checkpoints take the model's place


# Why a model chose a word.


@dataclass(frozen=True)
class Choice:
    """Why this word, and not its foil? With no word, it is about every token."""

    of: Inspect
    word: range | None = None
    foil: str = ""

    def of_every_token(self) -> "Choice":
        return Choice(self.of)


@dataclass(frozen=True)
class Odds:
    topic: "answers.Topic"
    log_prob: float
    foil_log_prob: float


@dataclass(frozen=True)
class WeighChoice(Request[Odds]):
    choice: Choice


@dataclass(frozen=True)
class Attribute(Request["answers.Attribution"]):
    choice: Choice
    method: "answers.Method"
    steps: int | None


@dataclass(frozen=True)
class ReadLens(Request["answers.Lens"]):
    choice: Choice


@dataclass(frozen=True)
class WeighHeads(Request["answers.HeadEffects"]):
    choice: Choice


@dataclass(frozen=True)
class PatchEach(Request["answers.Patching"]):
    choice: Choice
    other: str
    by: "answers.By"


@dataclass(frozen=True)
class TranslatePatched(Request[Candidate]):
    of: PatchEach
    cell: "answers.Cell"


@dataclass(frozen=True)
class FindNearestPairs(Request["answers.NearestPairs"]):
    choice: Choice
    run: Path


# Scoring models on a test set.


@dataclass(frozen=True)
class Scoring:
    """How a test set is translated and scored."""

    options: SearchOptions
    tokenizer: str = "auto"
    most_sentences: int | None = None
    raw: bool = False
    fast: bool = False
    any_language: bool = False  # even output in another language than the references

    def of(self, model: ModelChoice) -> ModelChoice:
        return replace(model, raw=self.raw, fast=self.fast)


@dataclass(frozen=True)
class Evaluate(Request["Evaluation"]):
    models: tuple[ModelChoice, ...]
    test_set: CorpusSpec  # with no files, if there are only references
    scoring: Scoring
    references: tuple[Path, ...] = ()  # beside those of `test_set`
    outputs: tuple[Path, ...] = ()  # of other systems


@dataclass(frozen=True)
class CompareRun(Request["Evaluation"]):
    """A run's last checkpoint, average and ensemble. With no test set, on its validation pairs."""

    run: Path
    test_set: CorpusSpec | None
    scoring: Scoring
    references: tuple[Path, ...] = ()


@dataclass(frozen=True)
class RunSweep(Request["Sweep"]):
    """Scores one model at several beam widths and alphas."""

    model: ModelChoice
    test_set: CorpusSpec
    scoring: Scoring
    references: tuple[Path, ...] = ()


# What a training run needs of the models' thread.


@dataclass(frozen=True)
class NameDevice(Request[str]):
    """The kind of device that a run would train on: cpu, cuda or mps."""


@dataclass(frozen=True)
class ShowBatch(Request[ExampleBatch]):
    run: Path
    step: int


@dataclass(frozen=True)
class TranslateSamples(Request[list["Sample"]]):
    """The user's own, with the run's last checkpoint, as a validation translates them."""

    run: Path


@dataclass(frozen=True)
class AverageCheckpoints(Request[Path]):
    """Averages into a new folder of the run's, validates it, and answers with that folder."""

    run: Path
    checkpoints: tuple[Path, ...]  # with none, those that are the last when its turn comes
