"""Comparison results for a workspace."""
