"""From typed columns to a design matrix: learned once by fit, and replayed by predict."""
