"""Reading cells as numbers, dates and levels, however they are spelt."""
