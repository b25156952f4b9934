"""Studies on local workers and on a Ray of two nodes. The tests share these, and go in order."""

import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import ray_nodes
import study_learners
import study_tools as tools
from study_tools import EVOLVE, IMPROVE, ISLANDS, WORLD, assert_same, take_log, watched

from handaxe.experiments.storage.provenance import packages
from handaxe.experiments.studies import Cluster, RunsFailed, load, run_study
from handaxe.experiments.studies.jobs import FunctionJob
from handaxe.experiments.studies.workers import LocalMachine

lab = tools.lab
pytestmark = pytest.mark.xdist_group("workers")
SCRIPT = """
from __future__ import annotations

import multiprocessing
from typing import Annotated

from handaxe.envs.foraging.parts import Between, Part
from handaxe.experiments import run_study

class Toll(Part):
    share: Annotated[float, Between(0, 1)] = 0.5

def toll(living):
    return Toll(share=0.25).share

def study():
    spec = {"steps": 5, "world.parts": {Toll: {"share": 0.25}}, "measures": {"toll": toll}}
    run_study(spec, "out", workers=2)

daemon = multiprocessing.get_context("fork").Process(target=study, daemon=True)
daemon.start()
daemon.join()
raise SystemExit(daemon.exitcode)
"""


class OnAnyBackend:
    @pytest.mark.parametrize(
        "spec", [EVOLVE, IMPROVE, ISLANDS], ids=["evolve", "improve", "islands"]
    )
    def test_results_are_those_of_one_process(self, spec, cluster, tmp_path):
        run_study(spec, tmp_path / "here")
        run_study(spec | {"checkpoint_seconds": 0}, tmp_path / "there", cluster=cluster)
        assert_same(tmp_path / "here", tmp_path / "there")

    def test_islands_live_in_both_workers_and_studies_share_them(self, cluster, tmp_path):
        processes = []
        for seed in (1, 2):
            spec = watched(tmp_path, seed=seed, steps=20, islands={"count": 3, "interval": 5})
            run_study(spec, tmp_path / f"out{seed}", cluster=cluster)
            processes.append(set(take_log(tmp_path)["pid"]))
        assert len(processes[0] - {os.getpid()}) == 2
        assert processes[0] == processes[1]

    def test_workers_run_the_code_that_the_driver_holds(self, cluster, lab):
        def same_on_workers(name, learner, **more):
            spec = {"steps": 20, "world": WORLD, "learner": learner} | more
            run_study(spec, f"{name}-here")
            run_study(spec, f"{name}-there", cluster=cluster)
            assert_same(f"{name}-here", f"{name}-there")
            return load(f"{name}-there")["mean_energy"].iloc[-1]

        (lab / "action.txt").write_text("4")
        source = tools.FIXED.replace("{action}", "int(open(file).read()) if file else 4")
        (lab / "fixed.py").write_text(source)
        assert same_on_workers("file", "fixed:Fixed", learner_settings={"file": "action.txt"}) > 50
        (lab / "fixed.py").write_text(tools.FIXED.replace("{action}", "0"))
        assert same_on_workers("edited", "fixed:Fixed") > 50  # it still eats
        del sys.modules["fixed"]
        assert same_on_workers("reloaded", "fixed:Fixed") < 50

        class Local(sys.modules["fixed"].Fixed):
            eat, amble = 4, 0  # in this order, as a part's traits must stay

            def act(self, observations, alive):
                first = next(
                    own for own in vars(Local).values() if isinstance(own, int) and own < 5
                )
                return [first] * len(alive)

        assert (
            same_on_workers("local", Local, measures={"most": lambda living: living["age"].max()})
            > 50
        )
        assert load("local-there")["most"].iloc[-1] == 20

    def test_a_worker_with_other_versions_gets_no_run(self, cluster, tmp_path, monkeypatch):
        monkeypatch.setitem(packages(), "numpy", "99.0")
        with pytest.raises(ValueError, match=r"be used: .*it has numpy .* the driver has 99.0"):
            run_study({"steps": 5}, tmp_path, cluster=cluster)

    @pytest.mark.parametrize(("ending", "islands"), [("SIGKILL", 3), ("SIGTERM", 1)])
    def test_a_killed_worker_costs_only_the_work_since_the_checkpoint(
        self, ending, islands, cluster, tmp_path
    ):
        spec = watched(tmp_path, replicates=2, islands={"count": islands})
        run_study(spec, tmp_path / "here")
        take_log(tmp_path)
        (tmp_path / f"{ending}-50").touch()
        run_study(spec, tmp_path / "there", cluster=cluster)
        tools.assert_resumed_not_restarted(take_log(tmp_path))
        assert_same(tmp_path / "here", tmp_path / "there")


class TestLocalWorkers(OnAnyBackend):
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls):
        with pytest.MonkeyPatch.context() as patch, Cluster(workers=2) as cluster:
            patch.setattr("loky.cpu_count", lambda: len(os.sched_getaffinity(0)))  # with no quota
            yield cluster

    def test_runs_that_raise_or_crash_do_not_sink_the_others(self, cluster, tmp_path, monkeypatch):
        monkeypatch.setattr("handaxe.experiments.studies.jobs.WorkerJob.max_losses", 2)
        cases = [{"learner_settings.crash_at": 3}, {"learner_settings.fail_at": 3}, {}]
        spec = {"steps": 20, "world": WORLD, "learner": study_learners.Wanderer, "cases": cases}
        with pytest.raises(RunsFailed, match="2 of 3 runs failed") as caught:
            run_study(spec, tmp_path, cluster=cluster)
        crash, error = sorted(caught.value.outcome.failures, key=lambda failure: failure.label)
        assert "its worker died 2 times" in crash.message
        assert "my way" in error.message
        with pytest.warns(UserWarning, match="1 of 3 runs"):
            assert len(load(tmp_path, "summary")) == 1

    def test_a_worker_needs_the_libraries_of_the_users_code(self, cluster, lab, monkeypatch):
        monkeypatch.setattr("scipy.__version__", "0.1")
        (lab / "mine.py").write_text("import scipy\ndef pi(living): return scipy.constants.pi")
        with pytest.raises(ValueError, match=r"it has scipy .* the driver has 0\.1"):
            run_study({"steps": 5, "measures": {"pi": "mine:pi"}}, "out", cluster=cluster)

    def test_a_job_that_dies_in_the_middle_of_its_answer_fails_alone(self, cluster):
        def die_while_answering():
            frame = sys._getframe()
            while "answers" not in frame.f_locals:
                frame = frame.f_back
            os.write(frame.f_locals["answers"].fileno(), pickle.dumps(bytes(999))[:500])
            os.kill(os.getpid(), signal.SIGKILL)

        functions = {
            "dies": die_while_answering,
            "exits": sys.exit,
            "prints": lambda: print(1) or 7,
        }
        jobs = deque(FunctionJob(name, function) for name, function in functions.items())
        jobs[0].max_losses = 1
        outcomes = {job.name: outcome for job, outcome in cluster.run(jobs)}
        assert "died 1 times (exit status -9)" in outcomes["dies"].message
        assert outcomes["exits"].message.startswith("SystemExit")
        assert outcomes["prints"] == 7


def test_no_more_processes_start_than_the_cpu_quota_allows(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    for allowed, started in [(64, 100), (3, 3)]:
        monkeypatch.setattr("loky.cpu_count", lambda allowed=allowed: allowed)
        assert (LocalMachine(100).size(), LocalMachine(2).size()) == (started, 2)


def test_a_script_may_postpone_annotations_and_start_workers_from_a_daemon(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    assert load(tmp_path / "out", "summary")["late_toll"].tolist() == [0.25]


def test_an_address_with_no_cluster_is_refused_at_once(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="no Ray cluster answers"):
            run_study(EVOLVE, tmp_path, address=f"127.0.0.1:{deaf.getsockname()[1]}")


def test_a_ray_node_with_another_version_is_named_and_set_aside(tmp_path, monkeypatch):
    import ray

    (metadata := tmp_path / "site" / "none").mkdir(parents=True)
    spec, notices = {"replicates": 12, "steps": 20, "world": WORLD}, []
    run_study(spec, tmp_path / "here")
    with ray_nodes.two_nodes(second_path=metadata.parent) as nodes:
        ray.init(address=nodes.address)
        try:
            for package in ("numpy", "pandas"):
                metadata = metadata.rename(metadata.with_name(f"{package}-1.0.dist-info"))
                (metadata / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
                # The sound node is kept busy until the other has been tried.
                sound = {"ray.io/node-id": nodes.head_node.node_id}
                busy = ray.remote(num_cpus=1, label_selector=sound)(type("Busy", (), {})).remote()
                ray.get(busy.__ray_ready__.remote())

                def notice(text, busy=busy):
                    if "set aside" in text:
                        notices.append(text)
                        ray.kill(busy)

                monkeypatch.setattr("handaxe.experiments.studies.jobs.notice", notice)
                run_study(spec, tmp_path / package, address="auto")
                assert_same(tmp_path / "here", tmp_path / package)
            (odd,) = nodes.worker_nodes
        finally:
            ray.shutdown()
    for text, package in zip(notices, ("numpy", "pandas"), strict=True):
        assert text.startswith(f"node {socket.gethostname()} (")
        assert f"id {odd.node_id[:8]}) is set aside: it has {package} 1.0, but" in text


@pytest.fixture(scope="module")
def nodes():
    with ray_nodes.two_nodes() as nodes:
        yield nodes


def test_the_command_sends_a_learner_from_its_folder_to_ray(nodes, tmp_path):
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


class TestRay(OnAnyBackend):
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls, nodes):
        """On the Ray that the caller has joined, which it must leave running."""
        import ray

        ray.init(address=nodes.address)
        try:
            with Cluster(workers=2) as cluster:
                yield cluster
            assert ray.is_initialized()
        finally:
            ray.shutdown()

    def test_workers_reserve_the_memory_of_their_jobs(self, cluster):
        import ray

        def reserved():
            return ray.get_runtime_context().get_assigned_resources()["memory"]

        jobs = deque([FunctionJob("one", reserved)])
        assert [outcome for _, outcome in cluster.run(jobs, memory=2**29)] == [2**29]
        with Cluster(address="auto") as whole, pytest.raises(ValueError, match="no node has the"):
            list(whole.run(deque([FunctionJob("huge", int)]), memory=2**50))

    def test_a_lost_node_costs_only_the_work_since_the_checkpoint(self, cluster, nodes, tmp_path):
        """It goes last, since it leaves one node."""
        import ray

        spec = watched(tmp_path, islands={"count": 2, "interval": 20})
        run_study(spec, tmp_path / "here")
        take_log(tmp_path)
        (tmp_path / "stall-50").touch()
        # With both at one address, Ray may have put the driver on either.
        sockets = {own["NodeID"]: own["RayletSocketName"] for own in ray.nodes()}
        drivers = sockets[ray.get_runtime_context().get_node_id()]

        def lose_a_node():
            tools.wait_until((tmp_path / "stalled").exists)
            stalled = psutil.Process(int((tmp_path / "stalled").read_text()))
            (lost,) = [own for own in nodes.list_all_nodes() if own.raylet_socket_name != drivers]
            on_lost_node = lost.all_processes["raylet"][0].process.pid == stalled.ppid()
            lost.kill_raylet()
            if not on_lost_node:
                stalled.kill()

        with ThreadPoolExecutor() as background, pytest.MonkeyPatch.context() as patch:
            patch.setattr("handaxe.experiments.studies.jobs.PATIENCE_SECONDS", 8)
            losing = background.submit(lose_a_node)
            run_study(spec, tmp_path / "ray", cluster=cluster)
            losing.result()
        tools.assert_resumed_not_restarted(take_log(tmp_path))
        assert_same(tmp_path / "here", tmp_path / "ray")
