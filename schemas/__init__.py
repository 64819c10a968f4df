"""Records, their validation, and log readers."""
