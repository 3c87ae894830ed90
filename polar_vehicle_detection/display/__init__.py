"""Overlay, plan view, markers and report."""
