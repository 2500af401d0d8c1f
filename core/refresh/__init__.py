"""Imports the new files of saved directories, retrains stale models and rewrites saved exports."""
