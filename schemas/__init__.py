"""Records and their validation."""
