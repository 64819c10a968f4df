"""The evidence that the network sees."""
