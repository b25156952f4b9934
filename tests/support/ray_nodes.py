"""A real Ray of two nodes, which listens on loopback and contacts nothing else."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

# Ray reads these on import. Without the first, it finds its address by a route to a public DNS
# server, and listens there.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_USAGE_STATS_REPORT_URL"] = "http://127.0.0.1:9"

NODE = {"num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}, "include_dashboard": False}
NODE["object_store_memory"] = 10**8


@contextmanager
def two_nodes(second_path=None):
    """`second_path` is a folder in which the second node looks for packages first."""
    from ray import cluster_utils

    # A short path, since those of Ray's sockets start with it.
    with tempfile.TemporaryDirectory(dir="/tmp") as home, pytest.MonkeyPatch.context() as patch:
        # Unless it finds this file, Ray asks the metadata hosts of clouds where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        patch.setenv("HOME", home)
        patch.setenv("RAY_TMPDIR", home)
        nodes = cluster_utils.Cluster(shutdown_at_exit=False)
        try:
            # A lost node is noticed in seconds, where by default it takes half a minute.
            nodes.add_node(**NODE, _system_config={"health_check_period_ms": 500})
            with pytest.MonkeyPatch.context() as second:
                if second_path:
                    second.setenv("PYTHONPATH", str(second_path), prepend=os.pathsep)
                nodes.add_node(**NODE)
            yield nodes
        finally:
            nodes.shutdown()
