"""The Python API: the command line's own code, with pandas in and out."""
