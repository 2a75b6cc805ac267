"""Rows of totals: which rows may be, and which the numbers prove to be."""
