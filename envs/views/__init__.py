"""Gymnasium and PettingZoo views of the two cores."""
