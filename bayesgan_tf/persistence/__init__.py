"""The files of a run directory, and their migration from earlier formats."""
