"""Measurements. Run each from the repository's root, as `python -m benchmarks.JOB.NAME`."""

import polar_vehicle_detection  # noqa: F401 (It turns telemetry off, so it comes first.)
