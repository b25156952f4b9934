"""The course of one run, from the driver's side. It is the same with and without Ray."""

import time
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from handaxe.experiments.studies.host import Status
from handaxe.experiments.studies.islands import Migrants, pool, route
from handaxe.experiments.studies.keys import section
from handaxe.experiments.studies.migration import Islands, draw_flows, migration_rng
from handaxe.experiments.studies.simulations import Job, Tables
from handaxe.experiments.studies.store import Store

SLICE_SECONDS = 0.5  # a host reports back about this often

# A course yields calls, as {host: (method, *arguments)}, and is sent their results in that order.
Calls = dict[int, tuple[Any, ...]]
Course = Generator[Calls, list[Any], Tables]


def steer(
    job: Job, hosts: int, store: Store, checkpoint_seconds: float, report: Callable[[float], None]
) -> Course:
    """Take a run from its last checkpoint to its end. Island i lives on host i % hosts."""
    everyone = range(hosts)
    islands = Islands(**section(job.settings, "islands"))
    interval = islands.interval if job.islands > 1 else job.steps
    until = min(interval, job.steps)
    seconds = min(SLICE_SECONDS, checkpoint_seconds)
    checkpoint = store.find_checkpoint(job)
    # A fresh run takes its first slice at once, while the driver is storing the run before it.
    first_slice = None if checkpoint else (until, seconds)
    saved_at = time.monotonic()
    answers = yield {
        host: ("start", job, list(range(host, job.islands, hosts)), first_slice)
        for host in everyone
    }
    if checkpoint:
        until = checkpoint.until
        for island, path in enumerate(checkpoint.paths):
            yield {island % hosts: ("restore", island, path.read_bytes())}
        answers = yield dict.fromkeys(everyone, ("advance", until, seconds, {}))

    while True:
        arrivals: list[dict[int, Migrants]] = [{} for _ in everyone]
        status: list[Status] = _by_island(answers)
        done = sum(own.done for own in status)
        arrived = done == until * job.islands
        extinct = not any(own.population for own in status)
        if (arrived and until == job.steps) or (extinct and (arrived or job.islands == 1)):
            break
        if status[0].portable and time.monotonic() - saved_at >= checkpoint_seconds:
            # One island at a time, since together they may not fit in the driver's memory.
            for island in range(job.islands):
                (content,) = yield {island % hosts: ("checkpoint", island, until)}
                store.write_checkpoint(job, done, island, content)
            store.drop_checkpoints(job.name, but=done)
            saved_at = time.monotonic()
        report(done / (job.steps * job.islands))
        if arrived:
            populations = np.array([own.population for own in status])
            capacity = job.settings["world.max_population"]
            flows = draw_flows(islands, populations, capacity, migration_rng(job.seed, until))
            if flows.any():
                answers = yield dict.fromkeys(everyone, ("emigrate", flows.sum(axis=1).tolist()))
                for island, migrants in route(_by_island(answers), flows).items():
                    arrivals[island % hosts][island] = migrants
            until = min(until + interval, job.steps)
        answers = yield {host: ("advance", until, seconds, arrivals[host]) for host in everyone}

    parts: list[Tables] = _by_island((yield dict.fromkeys(everyone, ("finish",))))
    return parts[0] if job.islands == 1 else _joined(parts)


def _by_island(answers: list[dict[int, Any]]) -> list[Any]:
    merged = {island: item for answer in answers for island, item in answer.items()}
    return [merged[island] for island in sorted(merged)]


def _joined(parts: list[Tables]) -> Tables:
    steps = max(part.summary["steps"] for part in parts)
    summary = {
        name: sum(part.summary[name] for part in parts)
        for name in ("population", "agent_steps", "migrants", "seconds")
    }
    ending = {"steps": steps, "extinct_at": None if summary["population"] else steps - 1}
    return Tables(ending | summary, pool([part.frames for part in parts], steps))
