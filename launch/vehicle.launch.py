"""Track vehicles from a moving platform, whose camera drivers are running."""

from pathlib import Path
from runpy import run_path


def generate_launch_description():
    describe_launch = run_path(str(Path(__file__).with_name("live.py")))["describe_launch"]
    return describe_launch("moving", "vehicle.yaml")
