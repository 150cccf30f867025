"""Metrics and plots of arrays. This package does not depend on the models."""
