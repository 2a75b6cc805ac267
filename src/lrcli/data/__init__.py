"""Which rows count and how they are read: the Dataset, and the passes over it."""
