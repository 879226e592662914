"""Mistakes that mypy must catch. It checks this file, and fails on a `type: ignore` that hides no error."""

from pathlib import Path

from app.state.bridge import Task
from engine.service import requests
from engine.service.handlers import answers
from engine.service.open_models import OpenModels
from engine.service.worker import IOJob, Job


def misuse(task: Task[requests.Translated], load: requests.Load, job: Job[requests.Translated]) -> None:
    task.start(load)  # type: ignore[arg-type]
    task.ensure(load)  # type: ignore[arg-type]
    task.start(IOJob(Path))  # type: ignore[arg-type]
    task.on_done(take_model)  # type: ignore[arg-type]
    task.on_partly_done(take_model)  # type: ignore[arg-type]
    task.on_failed(take_model)  # type: ignore[arg-type]
    task.on_progress(take_model)  # type: ignore[arg-type]
    job.partly_done("text")  # type: ignore[arg-type]
    answers(requests.Load)(answer_with_a_path)  # type: ignore[arg-type]


def take_model(model: requests.OpenModel) -> None: ...


def answer_with_a_path(request: requests.Load, models: OpenModels, job: Job[requests.OpenModel]) -> Path:
    return Path()
