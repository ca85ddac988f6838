"""Drives headless Chromium through its DevTools protocol, over a pair of pipes."""

import json
import os
import select
import subprocess

from tests.processes import without_network

PATIENCE = 120  # in seconds, for one answer
MODIFIERS = {"alt": 1, "ctrl": 2, "shift": 8}


class Browser:
    """One tab. Whatever a page logs, throws or requests is a failure."""

    def __init__(self, program, profile):
        flags = [
            "--headless",
            "--remote-debugging-pipe",
            f"--user-data-dir={profile}",
            "--disable-gpu",
            "--log-level=3",
        ]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-background-networking"]
        # Chromium's own sandbox refuses root. Frames stay in the tab's process, so that their errors are seen.
        flags += ["--no-sandbox", "--disable-dev-shm-usage", "--disable-features=IsolateSandboxedIframes"]
        command = [*without_network(), "sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program, *flags]
        env = os.environ | {f"DBUS_{bus}_BUS_ADDRESS": "disabled:" for bus in ("SYSTEM", "SESSION")}
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=env)
        self.received, self.events, self.count, self.tab = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.tab = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1400, 900)

    def close(self):
        self.process.stdin.close()
        self.process.wait(PATIENCE)
        self.process.stdout.close()

    def receive(self):
        while b"\0" not in self.received:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "the browser does not answer"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "the browser has ended"
            self.received += more
        text, _, self.received = self.received.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.count += 1
        data = json.dumps({"id": self.count, "method": method, "params": params, **self.tab}).encode() + b"\0"
        while data:
            data = data[self.process.stdin.write(data) :]
        while (message := self.receive()).get("id") != self.count:
            pass
        assert "error" not in message, message
        return message["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def check(self):
        complaints = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        assert self.seen(*complaints, "Page.javascriptDialogOpening") == []
        assert [request["request"]["url"] for request in self.seen("Network.requestWillBeSent")] == [self.url]

    def resize(self, width, height, scale=1):
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False
        )

    def open(self, path):
        self.events, self.url = [], path.as_uri()
        self.call("Page.navigate", url=self.url)
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.check()

    def evaluate(self, expression, **options):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, **options)
        assert "exceptionDetails" not in answer, answer
        self.check()
        return answer["result"].get("value")

    def each(self, selector, expression="e.textContent", **options):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => {expression})", **options
        )

    def middle(self, selector):
        [box, *_] = self.each(selector, "e.getBoundingClientRect().toJSON()")
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def mouse(self, kind, **options):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", **options)

    def click(self, selector, holding=None):
        """With the mouse, so the element must be on the screen and on top."""
        point = self.middle(selector)
        for kind in ("Pressed", "Released"):
            self.mouse(kind, button="left", clickCount=1, modifiers=MODIFIERS.get(holding, 0), **point)

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key)

    def type(self, text):
        self.call("Input.insertText", text=text)
