"""The late part of a run, its last fifth, which stands for where the run ended up."""


def late_start(length: int) -> int:
    """Where the last fifth begins, of so many steps, trials or evenly spaced records."""
    return length * 4 // 5
