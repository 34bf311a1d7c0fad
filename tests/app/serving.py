"""Servers on loopback and a real browser, for the app's tests and its benchmark."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def _serving(command, folder, environment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = folder / "server.log"
    with log.open("w") as output:
        command = [sys.executable, "-m", *command, "--port", str(port)]
        server = subprocess.Popen(
            command, cwd=folder, env=os.environ | environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 120
        while True:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The server did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        try:
            server.wait(30)
        finally:
            server.kill()


def footfall_app(folder, *arguments, **environment):
    return _serving(["footfall", "app", *arguments, "--no-browser"], folder, environment)


def solara_script(folder, script, **environment):
    """Started as docs/app.md says."""
    (folder / "viz.py").write_text(script)
    options = ["--host", "127.0.0.1", "--production", "--no-check-version", "--no-open"]
    environment |= {"SOLARA_TELEMETRY_MIXPANEL_ENABLE": "False", "SOLARA_ASSETS_CDN": "offline:"}
    environment |= dict.fromkeys(["SOLARA_HOME", "IPYTHONDIR"], str(folder))
    return _serving(["solara", "run", "viz.py", *options], folder, environment)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()
