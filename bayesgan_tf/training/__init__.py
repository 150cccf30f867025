"""Builds an experiment, runs its training loop, and reports and saves its progress."""
