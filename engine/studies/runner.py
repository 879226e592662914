"""Running a study: the file is read once, and put to a model or to each of a run's checkpoints."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.corpora.spec import CorpusReport
from engine.glossary.glossary import NO_GLOSSARY
from engine.memory.store import Memory
from engine.runs.run import Run
from engine.search.options import SearchOptions
from engine.studies import bleu, probes
from engine.studies.cases import HEADER_ADVICE, Case, CaseFile
from engine.studies.database import ModelTable, StudyDatabase
from engine.studies.findings import Findings, Outcome
from engine.studies.intervals import Estimate
from engine.studies.probes import Probe, StudySetup
from engine.studies.study import ACCURACY, BITS, KINDS, MARGIN, Measure, Study
from engine.system.errors import BeamscopeError, InputError, RunError
from engine.system.progress import Progress, part_of, quietly
from engine.text.languages import language_code
from engine.translation.inspection import origin_of
from engine.translation.translator import Translator
from resources import EXAMPLE_STUDY

_MOST_GROUPS = 50
_PROBLEMS_NAMED = 1000
_PROBES: dict[str, Probe] = {
    "contrast": probes.contrast,
    "heads": probes.heads,
    "pattern": probes.pattern,
    "patch": probes.patch,
}
_SCORERS = {"bleu": bleu.with_heads_off, "pruning": bleu.as_heads_are_pruned}
_ABOUT_A_CHOICE = ("contrast", "heads", "patch")


def run_study(
    translator: Translator,
    study: Study,
    options: SearchOptions | None = None,
    *,
    run: Run | Path | str | None = None,
    progress: Progress = quietly,
) -> Findings:
    """With a `run`, its checkpoints take the translator's place in turn. A glossary and a memory have no part."""
    if study.kind != "pattern":
        translator.card.require_decoder()
    translator = translator.into(translator.language, glossary=NO_GLOSSARY, memory=Memory(), learning=False)
    options = replace(translator.settled(options), n_best=1)
    for head in options.heads_off:
        translator.card.config.require_head(head)
    database = StudyDatabase()
    file = CaseFile(study.corpus)
    _read(file, study, database, progress)
    notes = [*_other_languages(file, study, translator), *file.notes(), *_dropped_without_a_line(file.report)]
    setup = StudySetup(translator, study, options)
    origin = _origin(setup, database)
    outcomes: tuple[Outcome, ...]
    if run is None:
        outcomes = (_outcome(setup, ModelTable(database), None, progress),)
    else:
        run = run if isinstance(run, Run) else Run(run)
        outcomes = tuple(_over(run, setup, database, notes, progress))
        origin |= {"model": run.name, "steps": " ".join(str(each.step) for each in outcomes)}
    left_out = database.count_problems()
    origin["rows_left_out"] = str(left_out)
    problems = database.problems(_PROBLEMS_NAMED)
    decoder_only = translator.card.config.decoder_only
    return Findings(
        study, origin["model"], database.size, outcomes, problems, left_out, tuple(notes), origin, decoder_only
    )


def _read(file: CaseFile, study: Study, database: StudyDatabase, progress: Progress) -> None:
    path = study.corpus.files[0]
    needs = _needs(study, file.roles)
    groups: set[str] = set()
    for case in file:
        if lacking := [role for role in needs if role not in file.roles]:  # here, after any fault of the file itself
            raise InputError(f"{path} has no column for the {lacking[0]}, which this study needs. {HEADER_ADVICE}")
        progress("Reading", 0, 0)
        if not any(case[1:]):
            continue
        if empty := [role for role in needs if not getattr(case, role)]:
            database.refuse(case.line, f"It has no {empty[0].replace('other', 'other source')}.")
            continue
        if study.kind not in _ABOUT_A_CHOICE:
            case = Case(case.line, case.source, case.target)
        groups.add(case.group)
        if len(groups) > _MOST_GROUPS:
            raise InputError(f"{path}: line {case.line:,} starts one more group than the limit of {_MOST_GROUPS}.")
        try:
            database.add(case)
        except UnicodeEncodeError:  # JSON can spell half of a surrogate pair
            database.refuse(case.line, "Broken character.")
        if database.size == study.most_rows:
            break
    for line, reason in file.report.dropped_lines:
        database.refuse(line, f"{reason.capitalize()}.")
    _require_rows(database.size, study, database)


def _dropped_without_a_line(report: CorpusReport) -> list[str]:
    unnamed = report.dropped - Counter(reason for _, reason in report.dropped_lines)
    del unnamed["empty row"]
    return [f"Dropped {count:,}: {reason}." for reason, count in unnamed.items()]


def _other_languages(file: CaseFile, study: Study, translator: Translator) -> list[str]:
    theirs = ("en", "de") if study.corpus.files[0] == EXAMPLE_STUDY else file.report.languages
    if not theirs or not translator.card.translates or translator.task != "translate":
        return []
    codes = zip(map(language_code, theirs), map(language_code, translator.languages), strict=True)
    if not any(one and other and one != other for one, other in codes):
        return []
    return [f"The file is from {' to '.join(theirs)}, but the model translates {' to '.join(translator.languages)}."]


def _needs(study: Study, roles: tuple[str, ...]) -> list[str]:
    """A mean is of one thing, so every row must fill the columns that decide what is measured."""
    needs = {"source", *KINDS[study.kind].needs}
    if study.kind in _ABOUT_A_CHOICE and "rival" in roles:
        needs |= {"target", "rival"}
    elif study.kind in _ABOUT_A_CHOICE and "word" in roles:
        needs |= {"word"}
    return [role for role in Case._fields if role in needs]


def _require_rows(count: int, study: Study, database: StudyDatabase) -> None:
    if not count:
        reasons = "".join(f" {problem}" for problem in database.problems(3))
        raise InputError(f"{study.corpus.files[0]} has no row that this study can use.{reasons}")


def _over(
    run: Run, setup: StudySetup, database: StudyDatabase, notes: list[str], progress: Progress
) -> Iterator[Outcome]:
    run.read_config()
    steps = list(run.history())
    places = np.linspace(len(steps) - 1, 0, min(len(steps), setup.study.most_checkpoints))  # one alone is the last
    chosen = [steps[round(place)] for place in reversed(places)]
    gone = 0
    for done, step in enumerate(chosen):
        within = part_of(progress, done / len(chosen), (done + 1) / len(chosen), f"Step {step:,}")
        if translator := _at_step(setup.translator, run, step, within):
            yield _outcome(replace(setup, translator=translator), ModelTable(database, done - gone), step, within)
        else:
            gone += 1
            notes.append(f"The trainer deleted step {step:,} before its turn came.")
    if gone == len(chosen):
        raise RunError(f"The run {run.folder} has no checkpoint yet.")


def _at_step(translator: Translator, run: Run, step: int, progress: Progress) -> Translator | None:
    """The translator with that step's weights. None if they are gone: a live run deletes its older checkpoints."""
    folder = run.history().get(step)
    try:
        return None if folder is None else translator.with_weights(folder, progress)
    except BeamscopeError:
        if folder and folder.exists():
            raise
        return None


def _outcome(setup: StudySetup, table: ModelTable, step: int | None, progress: Progress) -> Outcome:
    score = _SCORERS.get(setup.study.kind, _probe_each)
    estimates = score(setup, table, progress)
    measures = {measure.name: measure for measure in estimates}
    return Outcome(step, measures, {measure.name: each for measure, each in estimates.items()}, table)


def _probe_each(setup: StudySetup, table: ModelTable, progress: Progress) -> dict[Measure, Estimate]:
    database = table.database
    probe = _PROBES[setup.study.kind]
    for number, case in database.cases():
        within = part_of(progress, number / database.size, (number + 1) / database.size, f"Line {case.line:,}")
        within("", 0, 1)
        try:
            table.record(number, *probe(setup, case, within))
        except InputError as error:
            database.refuse(case.line, str(error))
    _require_rows(len(table.measures), setup.study, database)
    estimates = {}
    for measure in table.measures.values():
        progress("Adding up", 1, 1)
        estimates[measure] = table.estimate(measure)
    return dict(sorted(estimates.items(), key=lambda item: _rank(*item)))


def _rank(measure: Measure, estimate: Estimate) -> tuple[int, float, str]:
    if measure.place is None:
        return 0, {ACCURACY: 0, MARGIN: 1}.get(measure.unit, 2), measure.name
    return 1, estimate.mean if measure.unit == BITS else -estimate.mean, measure.name


def _origin(setup: StudySetup, database: StudyDatabase) -> dict[str, str]:
    digest = hashlib.sha256()
    for _, case in database.cases():
        digest.update("\t".join(case[1:]).encode() + b"\n")
    rows = {"rows": str(database.size), "rows_digest": digest.hexdigest()[:12]}
    scoring = {"BLEU": bleu.signature(database, setup.study.tokenizer)} if setup.study.kind in _SCORERS else {}
    return {**origin_of(setup.translator, setup.options, **setup.study.settings(), **rows), **scoring}
