"""Track vehicles from a fixed sensor, whose camera drivers are running."""

from pathlib import Path
from runpy import run_path


def generate_launch_description():
    describe_launch = run_path(str(Path(__file__).with_name("live.py")))["describe_launch"]
    return describe_launch("static", "static_sensor.yaml")
