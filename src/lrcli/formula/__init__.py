"""The languages of formulas and arithmetic. Text is parsed to data, and never run."""
