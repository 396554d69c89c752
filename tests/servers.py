"""Servers in other processes, on loopback."""

import contextlib
import http.client
import json
import socket
import subprocess
import time
from dataclasses import dataclass


@dataclass
class Server:
    process: subprocess.Popen
    port: int

    def ask(self, method, path, body=None, headers=None):
        """The status, and the reply's JSON. A body that is not bytes is sent as JSON."""
        if body is not None and not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read().strip() or "null")

    def predict(self, body, headers=None):
        return self.ask("POST", "/predict", body, headers)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(command, health="/health", **options):
    """`{port}` in the command stands for a free one. The server is ready once `health` answers."""
    port = free_port()
    with subprocess.Popen([str(word).format(port=port) for word in command], **options) as process:
        try:
            _wait_for(server := Server(process, port), health)
            yield server
        finally:
            process.terminate()


def _wait_for(server, health):
    deadline = time.monotonic() + 180
    while server.process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if server.ask("GET", health)[0] == 200:
                return
        time.sleep(0.05)
    raise AssertionError(f"{server.process.args} has not come up")
