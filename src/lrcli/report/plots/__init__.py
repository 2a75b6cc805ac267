"""Figures. A kind of plot is one function from subjects and a Spec to a Canvas; see kinds.py."""
