"""What the user asked for. Flags, YAML and Python keywords all become one frozen Spec."""
