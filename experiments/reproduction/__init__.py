"""The framework that runs experiments and judges their claims.

The experiments are in `papers` and `extensions`. Each is a `plan.Reproduction`, which its package
lists. `invasion` and `rogers` hold two models whose names stored studies depend on.
"""
