"""The logit learners of the artifact world."""
