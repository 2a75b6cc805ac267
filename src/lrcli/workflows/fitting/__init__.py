"""From moments to fitted models: one, or one for each group; and the tests of those."""
