"""Physically based scenes, seen by simulated cameras."""
