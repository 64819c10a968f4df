"""Metrics, probes and the log."""
