"""A real `voicenet serve` on a free loopback port, and a browser to look at it with."""

import functools
import json
import os
import re
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx2
from media import VOICENET, with_model
from playwright.sync_api import expect, sync_playwright
from websockets.sync.client import connect

expect.set_options(timeout=20_000)


class Server:
    """Once it has stopped, `log` holds all that it printed."""

    def __init__(self, *options, prefix=(), **environment):
        self._command = [*prefix, *VOICENET, *with_model("serve", "--port", "0", *options)]
        self._environment = {**os.environ, **environment}

    def __enter__(self):
        self.process = subprocess.Popen(
            self._command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=self._environment,
        )
        self.log = self.process.stdout.readline()
        assert "serving" in self.log, self.log + self.process.stdout.read()
        self.port = int(re.search(r":(\d+)/", self.log)[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = httpx2.Client(base_url=self.url, timeout=30, trust_env=False)
        self.get, self.post = self.client.get, self.client.post
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        self.log += self.process.communicate(timeout=20)[0]
        assert "Traceback" not in self.log, self.log
        assert self.process.returncode == 0

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.returncode = 0  # it is what the test wanted

    def socket(self, path, **options):
        return connect(f"ws://127.0.0.1:{self.port}{path}", proxy=None, **options)

    @contextmanager
    def events(self, query=""):
        """The data of each message, from the moment that this returns."""
        with self.client.stream("GET", f"/v1/events{query}") as response:
            lines = response.iter_lines()
            assert next(lines).startswith("retry:")
            yield (json.loads(line[5:]) for line in lines if line.startswith("data:"))

    def raw(self, request_line, *headers):
        """A connection that has sent its headers, and does no more unless told to."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        lines = [f"{request_line} HTTP/1.1", "Host: localhost", *headers, "", ""]
        connection.sendall("\r\n".join(lines).encode())
        return connection


@contextmanager
def static_site(folder):
    """The port on which a folder is served."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            yield site.server_port
        finally:
            site.shutdown()


@contextmanager
def chromium(*options):
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-quic", "--disable-gpu", *options]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        yield browser
        browser.close()
