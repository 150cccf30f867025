"""Scores a model on a data set, and records each score's protocol."""
