from types import SimpleNamespace

import pytest

from engine import BeamscopeError, SearchOptions
from engine.service import requests
from engine.service.handlers import Session
from engine.service.worker import Priority
from engine.system.errors import Cancelled
from engine.system.progress import quietly
from engine.system.runtime import Runtime
from tests.builders import recurrent_config, write_random_model

QUICK = SearchOptions(beam=2, extra_length=1)
TEXT = "A café.\n\nA dog runs.\n"


def asking(session):
    return lambda request, progress=quietly: session.handle(
        SimpleNamespace(request=request, progress=progress, partly_done=lambda _: None, priority=Priority.NOW)
    )


def translated(ask, model):
    result = ask(requests.Translate(model, tuple(TEXT.splitlines()), QUICK))
    return "".join(f"{each.text}\n" for each in result.translations)


@pytest.fixture
def ask():
    return asking(Session(Runtime("cpu")))


@pytest.fixture
def job(tiny_model, tmp_path):
    (tmp_path / "in.txt").write_text(TEXT, encoding="utf-8")
    (tmp_path / "out.txt").write_text("earlier")
    model = requests.ModelChoice((str(tiny_model),))
    return requests.TranslateFile(model, tmp_path / "in.txt", tmp_path / "out.txt", QUICK)


def test_a_file_in_another_encoding_is_refused_until_that_is_named(ask, job):
    job.source.write_bytes(TEXT.encode("cp1252"))
    with pytest.raises(BeamscopeError, match=r"in\.txt.*encoding="):
        ask(job)
    ask(requests.TranslateFile(job.model, job.source, job.output, QUICK, "windows-1252"))
    assert job.output.read_text("utf-8") == translated(ask, job.model)


def test_neither_file_is_harmed_by_a_cancelled_job_or_by_writing_to_the_input(ask, job):
    def cancel(activity, *_):
        if activity == "Translating":
            raise Cancelled

    with pytest.raises(Cancelled):
        ask(job, cancel)
    with pytest.raises(BeamscopeError):
        ask(requests.TranslateFile(job.model, job.source, job.source, QUICK))
    assert {path.read_text("utf-8") for path in job.source.parent.iterdir()} == {TEXT, "earlier"}


def test_requests_served_in_the_middle_of_a_file_change_nothing(ask, job, tmp_path):
    other = requests.ModelChoice((str(write_random_model(tmp_path / "other", recurrent_config())),))
    typed = []

    def interrupt(activity, *_):
        if activity == "Translating" and len(typed) < 3:
            ask(requests.Translate(job.model, (f"Hi {len(typed)}.",), QUICK))
            typed.append(ask(requests.Inspect(other, "Hi.", None, QUICK)).attention.target.text)

    ask(job, interrupt)
    assert typed == [ask(requests.Inspect(other, "Hi.", None, QUICK)).attention.target.text] * 3
    assert job.output.read_text("utf-8") == translated(asking(Session(Runtime("cpu"))), job.model)


def test_the_window_merges_a_catalogue_and_refuses_json(ask, job, tmp_path):
    files = {"a.pot": 'msgid "a"\nmsgstr ""\n', "de.po": 'msgid "a"\nmsgstr "mine"\n', "a.json": "{}"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    ask(requests.TranslateFile(job.model, tmp_path / "a.pot", tmp_path / "de.po", QUICK))
    assert 'msgstr "mine"' in (tmp_path / "de.po").read_text()
    with pytest.raises(BeamscopeError, match="JSON format"):
        ask(requests.TranslateFile(job.model, tmp_path / "a.json", tmp_path / "a.txt", QUICK))
