import threading

from app.state.bridge import Task
from engine.service.worker import IOJob


def test_only_the_newest_request_is_heard_of_and_on_the_windows_thread(new_window):
    window = new_window()
    task = Task[str](window.bridge)
    heard = []
    task.on_done(lambda result: heard.append((result, threading.current_thread())))
    task.start(IOJob(lambda _: "stale"))
    task.start(IOJob(lambda _: "fresh"))
    window.settle()
    assert heard == [("fresh", threading.main_thread())]
