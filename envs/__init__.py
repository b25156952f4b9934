"""The two worlds."""
