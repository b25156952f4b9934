"""All that compiles: our kernels, their cache on disk, and the one path for code of users."""
