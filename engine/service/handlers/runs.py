"""What a training run needs of the models' thread."""

from pathlib import Path

from engine.runs.run import Run
from engine.service import requests
from engine.service.handlers.registry import answers
from engine.service.job import Job
from engine.service.open_models import OpenModels
from engine.training.validation import average_in_run


@answers(requests.AverageCheckpoints)
def _average_checkpoints(request: requests.AverageCheckpoints, models: OpenModels, job: Job[Path]) -> Path:
    return average_in_run(Run(request.run), request.checkpoints, models.runtime.device, job.progress)
