"""Studies on a cluster of two nodes, both on this machine's loopback."""

import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import study_learners
import study_tools as tools
from study_tools import EVOLVE, IMPROVE, ISLANDS, assert_same, take_log, watched

from handaxe.experiments.studies import Cluster, run_study
from handaxe.experiments.studies.cluster import loopback_only

pytestmark = pytest.mark.xdist_group("ray")


@pytest.fixture(scope="module")
def nodes():
    from ray import cluster_utils

    each = {"num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}, "include_dashboard": False}
    with loopback_only():
        nodes = cluster_utils.Cluster(shutdown_at_exit=False)
        try:
            # A lost node is noticed in seconds, where by default it takes half a minute.
            nodes.add_node(**each, _system_config={"health_check_period_ms": 500})
            nodes.add_node(**each)
            yield nodes
        finally:
            nodes.shutdown()


def test_an_address_with_no_cluster_is_refused_at_once(tmp_path):
    with socket.socket() as deaf, loopback_only():
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="no Ray cluster answers"):
            run_study(EVOLVE, tmp_path, address=f"127.0.0.1:{deaf.getsockname()[1]}")


def test_two_nodes_give_the_results_of_one_process(nodes, tmp_path):
    with Cluster(address=nodes.address) as cluster:
        for number, spec in enumerate([EVOLVE, IMPROVE, ISLANDS]):
            run_study(spec, tmp_path / f"here{number}")
            run_study(spec, tmp_path / f"ray{number}", cluster=cluster)
            assert_same(tmp_path / f"here{number}", tmp_path / f"ray{number}")


def test_the_command_sends_a_learner_from_its_folder_to_the_cluster(nodes, tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "__init__.py").write_text("from .base import Watched as Mine")
    shutil.copy(study_learners.__file__, tmp_path / "lab" / "base.py")
    spec = watched(tmp_path, steps=10, learner="lab:Mine", islands={"count": 2, "interval": 5})
    tools.write_study(tmp_path / "study.toml", spec)
    arguments = ["study.toml", "--out", "out", "--address", nodes.address]
    status, output = tools.finish(tools.start(*arguments, cwd=tmp_path, env=dict(os.environ)))
    assert status == 0, output
    log = take_log(tmp_path)
    assert log["pid"].nunique() == 2
    # The nodes could see this disk, so check that they used their own copies, and removed them.
    for file in log["file"].unique():
        assert not file.startswith(str(tmp_path))
        assert not os.path.lexists(file)


def test_a_lost_node_costs_only_the_work_since_the_checkpoint(nodes, tmp_path):
    """It goes last, since it leaves one node."""
    spec = watched(tmp_path, islands={"count": 2, "interval": 20})
    run_study(spec, tmp_path / "here")
    take_log(tmp_path)
    (tmp_path / "stall-50").touch()

    def lose_a_node():
        tools.wait_until((tmp_path / "stalled").exists)
        stalled = psutil.Process(int((tmp_path / "stalled").read_text()))
        (lost,) = nodes.worker_nodes
        on_lost_node = lost.all_processes["raylet"][0].process.pid == stalled.ppid()
        lost.kill_all_processes(check_alive=False, allow_graceful=False)
        if not on_lost_node:
            stalled.kill()

    with ThreadPoolExecutor() as background:
        losing = background.submit(lose_a_node)
        run_study(spec, tmp_path / "ray", address=nodes.address)
        losing.result()
    tools.assert_resumed_not_restarted(take_log(tmp_path))
    assert_same(tmp_path / "here", tmp_path / "ray")
