"""Other people's topics: their records are mapped, and sent on to the input topics."""
