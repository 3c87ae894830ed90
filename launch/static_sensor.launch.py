"""Track vehicles from a fixed sensor, whose camera drivers are running."""

from polar_vehicle_detection.nodes.launching import describe_launch
from polar_vehicle_detection.resources import CONFIG


def generate_launch_description():
    return describe_launch(CONFIG / "static_sensor.yaml", platform="static")
