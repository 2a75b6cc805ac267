"""The steps of biasvar."""
