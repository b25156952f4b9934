"""Whether a rare mutant spreads, measured in any model."""
