"""The artifact world of Lehmann & Wakano (2013)."""
