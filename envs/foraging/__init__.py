"""The seasonal foraging world of Aguilar, Bennati & Helbing (2019)."""
