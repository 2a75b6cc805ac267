"""Deciding what to read and which rows count, before any model is solved."""
