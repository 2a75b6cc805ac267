"""The model, its predictions, the tables of a result, and the model file."""
