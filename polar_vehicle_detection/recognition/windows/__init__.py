"""Classifiers that judge one window of a picture."""
