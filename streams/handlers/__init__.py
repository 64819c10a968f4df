"""What each kind of input does to a user."""
