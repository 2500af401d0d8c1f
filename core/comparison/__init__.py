"""Comparisons of audiences and other groups of customers."""
