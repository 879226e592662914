"""A page in headless Chromium, with a script of ours added to it."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any
from urllib.parse import unquote

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync
--disable-component-update --no-proxy-server --enable-logging=stderr --window-size=1280,900"""


def run_in_browser(html: str, script: str) -> Any:
    """What `script`, the body of an async function, returns once the page is ready."""
    assert CHROMIUM, "Chromium isn't installed"
    report = "result => console.log('RESULT' + encodeURIComponent(JSON.stringify(result)) + 'END')"
    probe = (
        f"<script>ready.then(async () => {{{script}}}).catch(error => ({{error: error.stack}})).then({report})</script>"
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder, "page.html")
        page.write_text(html + probe, "utf-8")
        flags = [*FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}/profile"]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)  # or it won't start
        with subprocess.Popen([CHROMIUM, *flags, page.as_uri()], stderr=subprocess.PIPE, text=True) as browser:
            watchdog = threading.Timer(120, browser.kill)
            watchdog.start()
            try:
                said = ""
                for line in browser.stderr or ():
                    if found := re.search("RESULT(.*)END", line):
                        return json.loads(unquote(found[1]))
                    said += line
                raise AssertionError(said)
            finally:
                watchdog.cancel()
                browser.terminate()
