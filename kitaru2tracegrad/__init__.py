"""Freeze a judged Kitaru cohort into traces that tracegrad consumes."""

__version__ = "0.3.0"
