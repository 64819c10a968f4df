"""Fitting a prior."""
