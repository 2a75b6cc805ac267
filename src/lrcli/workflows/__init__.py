"""What each command does, from a Spec to a result. Nothing here prints."""
