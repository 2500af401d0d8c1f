"""Spend groups, their overlap and impact, and RFM segments."""
