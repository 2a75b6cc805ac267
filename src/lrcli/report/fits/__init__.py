"""The report of fitted models, fresh or saved: as JSON, as one long table, and for people."""
