"""The server: an event's way to the page, what HTTP adds, memory, and an unplugged microphone.

python benchmarks/server.py    (needs Chromium and PulseAudio, as the tests do)
"""

import http.client
import json
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import soundfile
from timing import encoded, hardware, speech

from voicenet_edge import VoiceNet

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from serving import Server, chromium
from virtual_microphone import VirtualMicrophone, wait_until

SECONDS, CLIENTS, REQUESTS = 60, 50, 10_000
# Runs the real command, and notes when the audio behind each event reached the stream.
STAMPED = """
import sys, time
from voicenet_edge.cli import main
from voicenet_edge.live.stream import Stream
feed, log = Stream.feed, open(sys.argv[1], "w", buffering=1)
def stamped(stream, chunk):
    arrived, events = time.time(), feed(stream, chunk)
    for event in events:
        if event.event != "visit":
            print(event.at, 1000 * arrived, file=log)
    return events
Stream.feed = stamped
sys.exit(main(sys.argv[sys.argv.index("serve"):]))
"""
# Notes the frame in which the page shows each event.
WATCHER = """
window.seen = [];
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    this.addEventListener("message", ({ data }) => {
      const at = JSON.parse(data).shown?.at;
      if (at && at !== this.at) requestAnimationFrame(() => seen.push([at, Date.now()]));
      this.at = at;
    });
  }
};
"""


def upload(connection: http.client.HTTPConnection, content: bytes) -> None:
    connection.request("POST", "/v1/classify", content)
    assert json.load(connection.getresponse())["status"] == "ok"


def connect(server: Any) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", server.port)


def event_latency(folder: Path, clip: bytes, loaded: bool) -> str:
    long, done = encoded(speech(20, 44100, 2), 44100, "mp3", "libmp3lame", 25), threading.Event()
    stamps = folder / "stamps"
    uploads: list[int] = []

    def keep_uploading(content: bytes) -> None:
        with closing(connect(server)) as connection:
            while not done.is_set():
                upload(connection, content)
                uploads.append(len(content))

    def read_on(connection: Any) -> None:
        while not done.is_set() and connection.recv(1 << 16):
            pass

    with (
        chromium() as browser,
        VirtualMicrophone() as microphone,
        Server(prefix=[sys.executable, "-c", STAMPED, stamps], **microphone.environment) as server,
        ExitStack() as stack,
    ):
        page = browser.new_page()
        page.add_init_script(WATCHER)
        page.goto(server.url)
        jobs: list[tuple[Callable[[Any], None], Any]] = []
        if loaded:
            clients = [server.raw("GET /v1/events?status=1") for _ in range(CLIENTS + 1)]
            jobs += [(read_on, stack.enter_context(one)) for one in clients[1:]]  # one stalls
            jobs += [(keep_uploading, content) for content in (long, long, clip)]
        threads = [threading.Thread(target=job, args=[what]) for job, what in jobs]
        for thread in threads:
            thread.start()
        microphone.play(folder / "talk.wav").wait()
        done.set()
        for thread in threads:
            thread.join()
        time.sleep(1)
        seen = dict(page.evaluate("seen"))
        produced = dict(np.loadtxt(stamps).tolist())
    p50, p95, most = np.percentile([seen[at] - produced[at] for at in seen], (50, 95, 100))
    return (
        f"p50 {p50:.0f} ms, p95 {p95:.0f} ms, most {most:.0f} ms; {len(seen)} of {len(produced)} "
        f"events; uploads: {uploads.count(len(long))} of 500 s, {uploads.count(len(clip))} of 3 s"
    )


def overhead_and_memory(clip: bytes) -> str:
    net, times, megabytes = VoiceNet(), [], []
    with Server("--no-microphone") as server, closing(connect(server)) as connection:
        for request in range(REQUESTS):
            start = time.perf_counter()
            net.classify(clip)
            middle = time.perf_counter()
            upload(connection, clip)
            times.append((middle - start, time.perf_counter() - middle))
            if request + 1 in (100, 1000, 5000, REQUESTS):
                megabytes.append(
                    round(psutil.Process(server.process.pid).memory_info().rss / 1e6, 1)
                )
    (library, served), (_, slow) = 1000 * np.percentile(times, (50, 95), axis=0)
    return (
        f"library {library:.2f} ms, server {served:.2f} ms (p95 {slow:.2f}); "
        f"MB after 100, 1,000, 5,000 and {REQUESTS:,} requests: {megabytes}"
    )


def recovery(folder: Path) -> str:
    waits = []
    with VirtualMicrophone() as microphone, Server(**microphone.environment) as server:
        for outage in (1, 5, 20):
            microphone.unplug()
            wait_until(lambda: server.get("/healthz").json()["state"] == "lost")
            time.sleep(outage)
            with server.events() as events:
                microphone.plug_in()
                microphone.play(folder / "talk.wav")
                start = time.perf_counter()
                next(event for event in events if event["event"] == "partial")
            waits.append(f"{time.perf_counter() - start:.1f} s after an outage of {outage} s")
    return ", ".join(waits)


def main() -> None:
    print(hardware())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        soundfile.write(folder / "talk.wav", speech(SECONDS), 16000)
        soundfile.write(folder / "clip.wav", speech(3), 16000)
        clip = (folder / "clip.wav").read_bytes()
        print("POST, 3 s:", overhead_and_memory(clip), flush=True)
        print("audio to page, alone:", event_latency(folder, clip, False), flush=True)
        print("audio to page, under load:", event_latency(folder, clip, True), flush=True)
        print("replug to first event:", recovery(folder))


if __name__ == "__main__":
    main()
