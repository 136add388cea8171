"""Drives headless Chromium through chromedriver, in the W3C's WebDriver protocol."""

import base64
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.web import call
from weirdev import installed
from weirdev.process import DIE_WITH_PARENT, wait_until

TAB, ENTER, ESCAPE = "\ue004", "\ue007", "\ue00c"
LEFT, UP, DOWN = "\ue012", "\ue013", "\ue015"

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    def __init__(self, port: int, profile: Path) -> None:
        self._port, self._session = port, "/session"
        flags = [*FLAGS, f"--user-data-dir={profile}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # It will not start as root otherwise.
        wishes = {
            "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "WARNING"},
        }
        self._session += "/" + self._post("", capabilities={"alwaysMatch": wishes})["sessionId"]

    def _post(self, path: str, **body: object) -> Any:
        answer = call(self._port, "POST", self._session + path, body)
        assert answer.code == 200, answer.text
        return answer.json["value"]

    def _devtools(self, command: str, **parameters: object) -> Any:
        return self._post("/goog/cdp/execute", cmd=command, params=parameters)

    def quit(self) -> None:
        call(self._port, "DELETE", self._session)

    def open(self, url: str) -> None:
        self._post("/url", url=url)

    def emulate(self, width: int, height: int, scheme: str, scale: float = 1) -> None:
        screen = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self._devtools("Emulation.setDeviceMetricsOverride", **screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self._devtools("Emulation.setEmulatedMedia", features=features)

    def evaluate(self, expression: str, *arguments: object) -> Any:
        """Waits for the value if it is a promise."""
        return self._post("/execute/sync", script=f"return {expression}", args=arguments)

    def texts(self, selector: str) -> list[str]:
        """What each element that matches and is displayed says."""
        found = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return list(self.evaluate(f"{found}.map(e => e.innerText)", selector))

    def wait_for_text(self, selector: str, pattern: str) -> None:
        try:
            wait_until(lambda: any(re.search(pattern, t) for t in self.texts(selector)), pattern)
        except TimeoutError as error:
            raise AssertionError(f"no /{pattern}/ in {self.texts(selector)}") from error

    def press(self, keys: str) -> None:
        strokes = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self._post("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def tab_to(self, selector: str) -> None:
        for _ in range(60):
            self.press(TAB)
            if self.evaluate("document.activeElement.matches(arguments[0])", selector):
                return
        raise AssertionError(f"Tab does not reach {selector}")

    def complaints(self) -> list[str]:
        """The console's warnings and errors since the last call."""
        return [entry["message"] for entry in self._post("/se/log", type="browser")]

    def screenshot(self) -> bytes:
        return base64.b64decode(self._devtools("Page.captureScreenshot")["data"])


@contextmanager
def chromium(folder: Path) -> Iterator[Browser]:
    installed("browser")
    log = folder / "chromedriver.log"
    with log.open("wb") as output:
        command = [*DIE_WITH_PARENT, "chromedriver", "--port=0"]
        driver = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        started = wait_until(
            lambda: re.search(r"successfully on port (\d+)", log.read_text()), "chromedriver"
        )
        browser = Browser(int(started[1]), folder / "profile")
        yield browser
        browser.quit()
    finally:
        os.killpg(driver.pid, signal.SIGKILL)
        driver.wait()
