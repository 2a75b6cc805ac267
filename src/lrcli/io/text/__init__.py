"""Delimited text: finding its layout, cutting it into blocks, and splitting those into cells."""
