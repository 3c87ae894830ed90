"""Play a bag, folder or video through the nodes."""

from polar_vehicle_detection.nodes.launching import describe_launch


def generate_launch_description():
    return describe_launch(default_rig=None, replay=True)
