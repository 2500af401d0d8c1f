"""Recommendations for families."""
