"""The framework that runs experiments and judges their claims.

The experiments are in `papers`, `classics` and `extensions`. Each is a function under
`plan.reproduction`, which its package lists. `invasion` and `rogers` hold two models that stored
studies name.
"""
