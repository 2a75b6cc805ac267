"""Tables in and out, configs and model files."""
