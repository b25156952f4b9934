"""The built-in brains. Each file stands alone, and can be copied as the start of your own."""
