"""`footfall.app`: serve the browser app on loopback."""

import atexit
import os
import shutil
import socket
import warnings
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from threading import Thread
from typing import Any

from abm.runtime.errors import InputError
from abm.scenario import ScenarioSource

HOST = "127.0.0.1"
DEFAULT_PORT = 8765
# The browser itself then refuses to contact any other host, whatever a page or an opened report holds.
POLICY = b"default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'"


def app(
    scenario: ScenarioSource | None = None,
    *,
    port: int | None = None,
    open_browser: bool = True,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Serve the app until interrupted. Each tab opens on `scenario`, a result folder, or else an example.

    Without a `port` it takes 8765, or any free one if that is busy. `on_ready` is called with the address.
    """
    if not all(map(find_spec, ("solara", "uvicorn"))):
        raise InputError("The app needs its extra: pip install 'footfall[app]'.")
    from footfall.browser.state.tab import Opening

    with TemporaryDirectory(prefix="footfall-") as scratch:
        opening = Opening.of(scenario, Path(scratch))
        with _listen(port) as listener:
            server = _server(opening)
            address = f"http://{HOST}:{listener.getsockname()[1]}"
            if on_ready:
                on_ready(address)
            if open_browser:
                Thread(target=webbrowser.open, args=[address], daemon=True).start()
            with suppress(KeyboardInterrupt):
                server.run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, DEFAULT_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(0)
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise InputError(f"Cannot listen on port {port}: {reason}. Choose another with --port.") from None


def _server(opening: Any) -> Any:
    home = mkdtemp(prefix="footfall-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)  # IPython writes there until the process ends
    # Solara reads these as it is imported, and would otherwise leave files in the home folder.
    os.environ.update(
        SOLARA_APP="footfall.browser.views.page",
        SOLARA_MODE="production",
        SOLARA_HOME=home,
        IPYTHONDIR=home,
    )
    import solara.settings
    import uvicorn
    from solara.server import settings

    settings.main.mode = "production"
    settings.telemetry.mixpanel_enable = False
    settings.theme.loader, settings.theme.title, settings.theme.show_banner = "plain", "Footfall", False
    settings.assets.extra_locations = [str(files("footfall.browser") / "assets"), "plotly.package_data"]
    solara.settings.assets.proxy = True
    solara.settings.assets.cdn = "offline:"  # a script that is not installed is an error, not a download

    warnings.filterwarnings("ignore", "Cookies with samesite")  # about embedding in other sites

    from solara.server.starlette import app as solara_app

    from footfall.browser.views import page

    page.opening = opening
    config = uvicorn.Config(
        _own_pages_only(solara_app),
        log_level="error",
        proxy_headers=False,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


def _own_pages_only(inner: Any) -> Any:
    """Another site that is open in the same browser must not drive an app that can read local folders."""
    from starlette.responses import PlainTextResponse

    async def guarded(scope: dict[str, Any], receive: Any, send: Any) -> None:
        async def with_policy(message: dict[str, Any]) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"content-security-policy", POLICY)]
            await send(message)

        if scope["type"] != "lifespan":
            headers = dict(scope["headers"])
            own = b"http://" + (host := headers.get(b"host", b""))
            if (
                host.partition(b":")[0] not in (HOST.encode(), b"localhost")
                or headers.get(b"origin", own) != own
            ):
                return await PlainTextResponse(f"Open the app at {HOST}.", 403)(scope, receive, send)
            # On loopback, compressing the scripts takes longer than sending them.
            scope["headers"] = [pair for pair in scope["headers"] if pair[0] != b"accept-encoding"]
        return await inner(scope, receive, with_policy)

    return guarded
