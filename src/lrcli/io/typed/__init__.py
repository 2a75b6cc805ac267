"""Sources whose columns come typed."""
