"""A run's curves as TensorBoard reads them."""

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto import event_pb2
from tensorboardX.proto.summary_pb2 import Summary

from engine.runs.events import (
    Event,
    EventTail,
    Scored,
    Trained,
)
from engine.runs.monitor import CURVES
from engine.runs.run import Run


class TensorBoardLog:
    """Begins with all that `events.jsonl` holds, in a new file: so the two agree after any crash or resume."""

    def __init__(self, run: Run) -> None:
        for earlier in run.folder.glob("events.out.tfevents.*"):
            earlier.write_bytes(b"")  # a TensorBoard that is running would wait for ever at a deleted file
        self._writer = EventsWriter(str(run.folder / "events"))
        # Tells a TensorBoard that has read the earlier file to forget it.
        restart = event_pb2.SessionLog(status=event_pb2.SessionLog.START)
        self._writer.write_event(event_pb2.Event(step=0, session_log=restart))
        for event in EventTail(run.events_file).read():
            self._write(event)

    def add(self, event: Event) -> None:
        self._write(event)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _write(self, event: Event) -> None:
        if isinstance(event, Trained | Scored):
            group, kind = ("train", "train") if isinstance(event, Trained) else ("validation", "checkpoint")
            fields = event.model_dump(include=set(CURVES[kind]), exclude_none=True)
            values = [Summary.Value(tag=f"{group}/{name}", simple_value=value) for name, value in fields.items()]
            summary = Summary(value=values)
            self._writer.write_event(event_pb2.Event(wall_time=event.time, step=event.step, summary=summary))
