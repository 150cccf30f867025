"""Runs the paper's experiments, and builds its tables and figures."""
