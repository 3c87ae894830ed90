import io
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress

import av
import psutil
import pytest

PASSWORD = "s3cr@t#Word"


def wait_until(condition, limit_s=240):
    end_s = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < end_s, "it never happened"
        time.sleep(0.05)
    return result


class NetworkCamera:
    """MediaMTX on loopback, with a password, and a thread that plays frames to it in a loop."""

    def __init__(self, folder, frames, rate_hz):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.password, self._rate_hz, self._server = PASSWORD, rate_hz, None
        self.address = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self.port}/road"
        others = ("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback")
        settings = dict.fromkeys(others, False) | {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "admin", "pass": PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"road": {}, "empty": {}},
        }
        self._settings, self._video = folder / "mediamtx.yml", io.BytesIO()
        self._settings.write_text(json.dumps(settings))
        with av.open(self._video, "w", "mp4") as video:
            stream = video.add_stream("libx264", rate_hz, {"bf": "0", "g": "15", "crf": "20"})
            stream.height, stream.width = frames[0].shape
            for pixels in frames:
                video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
            video.mux(stream.encode(None))

    def start(self):
        self._server = subprocess.Popen(["mediamtx", self._settings], stdout=subprocess.DEVNULL)
        listening = wait_until(psutil.Process(self._server.pid).net_connections)
        assert [tuple(one.laddr) for one in listening] == [("127.0.0.1", self.port)]
        playing = threading.Event()
        self._player = threading.Thread(target=self._play, args=[playing], daemon=True)
        self._player.start()
        assert playing.wait(60)

    def kill(self):
        self._server.kill()
        self._server.wait()
        self._player.join(30)

    def _play(self, playing):
        address, options = f"rtsp://127.0.0.1:{self.port}/road", {"rtsp_transport": "tcp"}
        with (
            suppress(av.FFmpegError),
            av.open(io.BytesIO(self._video.getvalue())) as video,
            av.open(address, "w", "rtsp", options) as out,
        ):
            source = video.streams.video[0]
            stream, start_s, number = out.add_stream_from_template(source), time.monotonic(), 0
            while True:
                video.seek(0)
                for packet in (packet for packet in video.demux(source) if packet.size):
                    packet.pts = packet.dts = round(number / self._rate_hz / source.time_base)
                    packet.stream, number = stream, number + 1
                    out.mux(packet)
                    playing.set()
                    time.sleep(max(start_s + number / self._rate_hz - time.monotonic(), 0))


@pytest.fixture
def until():
    return wait_until


@pytest.fixture
def network_camera(tmp_path):
    """Call it with 8-bit frames and their rate."""
    if not shutil.which("mediamtx"):
        pytest.skip("needs the RTSP server mediamtx on PATH")
    cameras = []

    def start(frames, rate_hz):
        cameras.append(NetworkCamera(tmp_path, frames, rate_hz))
        cameras[-1].start()
        return cameras[-1]

    yield start
    for camera in cameras:
        camera.kill()


def open_chromium(folder):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update", "window-size=1400,1000"]
    flags += [f"user-data-dir={folder}", "host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in flags + (["no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on PATH")
    with open_chromium(tmp_path_factory.mktemp("profile")) as chromium:
        yield chromium
