"""Showing results: terminal tables, text formats and plots."""
