"""The driver against Aravis's software camera, over real GigE Vision packets."""

import os
import shutil
import subprocess
import sys
import threading
from itertools import islice

import numpy as np
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.cameras.aravis import aravis
from polar_vehicle_detection.nodes.launch.plan import Options
from polar_vehicle_detection.nodes.launch.processes import plan_processes
from polar_vehicle_detection.pipeline.driver import Driver
from polar_vehicle_detection.pipeline.rig.cameras import CameraSettings

CAMERA = "arv-fake-gv-camera-0.8"
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]
RIG = """
silence_s: 1
cameras:
  lwir:
    kind: thermal
    focal_length_mm: 10
    sensor_width_mm: 20.48
    driver: {device: 127.0.0.1, rate_hz: 20, region: [1000, 900, 64, 48], rotate_deg: 90}
"""


def test_a_gige_camera_is_read_and_found_again(request):
    """Looking for a camera can broadcast, so this runs again in a network with only loopback."""
    if "PVD_ONLY_LOOPBACK" in os.environ:
        return in_isolation(*map(request.getfixturevalue, ("peer", "tmp_path", "run_pvd")))
    try:
        aravis()
    except InputError as error:
        pytest.skip(str(error))
    if not all(map(shutil.which, (CAMERA, "unshare", "ip"))):
        pytest.skip(f"needs {CAMERA}, unshare and ip")
    if subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("cannot make a network namespace")
    again = [*ISOLATED, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    done = subprocess.run(
        again, env=os.environ | {"PVD_ONLY_LOOPBACK": "1"}, capture_output=True, text=True
    )
    assert "1 passed" in done.stdout, done.stdout + done.stderr
    return None


def in_isolation(peer, tmp_path, run_pvd):
    from diagnostic_msgs.msg import DiagnosticArray
    from sensor_msgs.msg import CameraInfo, Image

    def plug_in():
        peer.children.append(subprocess.Popen([CAMERA, "-i", "127.0.0.1"]))
        return peer.children[-1]

    def reported(words):
        return any(words in status.message for report in reports for status in report.status)

    rig = tmp_path / "rig.yaml"
    rig.write_text(RIG)
    images = peer.collect(Image, "lwir/image_raw")
    lenses = peer.collect(CameraInfo, "lwir/camera_info")
    reports = peer.collect(DiagnosticArray, "/diagnostics")
    peer.start(one for one in plan_processes(Options(rig)) if one.name == "lwir_driver")
    peer.until(lambda: reported("cannot open"))
    camera = plug_in()
    peer.until(lambda: len(images) >= 10 and lenses and reported("OK"))

    image = images[-1]
    assert (image.encoding, image.width, image.height) == ("mono16", 48, 64)
    assert image.header.frame_id == "lwir_optical_frame"
    assert abs(image.header.stamp.sec - peer.node.get_clock().now().nanoseconds / 1e9) < 60
    # The camera draws a ramp that rises by 256 to the right and down, modulo 65535.
    pixels = np.frombuffer(image.data, np.uint16).reshape(64, 48).astype(int)
    assert (np.diff(pixels, axis=1) % 65535 == 256).all()
    assert (-np.diff(pixels, axis=0) % 65535 == 256).all()
    # The middle of the 2048x2048 sensor is at (23.5, 123.5) in the region, before its turn.
    assert list(lenses[-1].k[:6]) == pytest.approx([1000, 0, 123.5, 0, 1000, 63 - 23.5])

    camera.kill()
    reports.clear()
    peer.until(lambda: reported("127.0.0.1"))
    images.clear()
    reports.clear()
    plug_in()
    peer.until(lambda: images and reported("OK"))
    values = {one.key: one.value for one in reports[-1].status[0].values}
    assert values.keys() >= {"rate_hz", "latency_ms", "dropped"}
    assert int(values["connections"]) >= 2
    peer.children[0].terminate()
    assert peer.children[0].wait(30) == 0

    code, printed = run_pvd("check", rig)
    assert code == 0 and "48x64 uint16" in printed

    def frames(**driver):
        driver = {"device": "127.0.0.1", "region": [0, 0, 64, 48], **driver}
        driver = Driver(CameraSettings(kind="visible", driver=driver), 10)
        return list(islice(driver.frames_of_one_connection(threading.Event()), 2))

    assert frames(pixel_format="mono8", features="GainRaw=0")[0].pixels.dtype == np.uint8
    assert frames(pixel_format="BayerRG8")[0].pixels.shape == (48, 64, 3)
    with pytest.raises(InputError, match=r"not packed: Mono16, Mono8"):
        frames(pixel_format="Mono12p")
    with pytest.raises(InputError, match="Gian"):
        frames(features="Gian=1")
    with pytest.raises(InputError, match="does not fit in 2048x2048"):
        frames(region=[2000, 0, 64, 48])
