"""Scores models on a log, through the same per-user code as the worker."""
