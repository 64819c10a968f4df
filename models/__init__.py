"""Predictors and the per-user code that drives them. Knows nothing of Kafka."""
