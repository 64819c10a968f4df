"""The default model. docs/habit.md explains it."""
