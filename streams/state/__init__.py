"""How users are cached and stored."""
