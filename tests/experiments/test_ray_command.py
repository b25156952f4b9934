"""`handaxe run --workers 2` as a process of its own: what it contacts, and what it leaves."""

import ipaddress
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest
import study_learners
import study_tools as tools
from study_tools import assert_same, take_log, watched

from handaxe.experiments.studies import load, run_study

pytestmark = pytest.mark.xdist_group("ray")


def living(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(alive, processes))


@pytest.mark.parametrize("ending", ["ctrl-c", "killed"])
def test_a_stopped_driver_leaves_no_process_and_resumes_exactly(ending, tmp_path):
    spec = watched(tmp_path, replicates=3)
    run_study(spec, tmp_path / "whole")
    take_log(tmp_path)
    study, out = tools.write_study(tmp_path / "study.toml", spec), tmp_path / "out"
    (tmp_path / "stall-50").touch()
    driver, family = tools.start(study, "--out", out, "--workers", 2), []
    try:
        tools.wait_until(lambda: list(out.glob("runs/*.json")) or driver.poll() is not None)
        assert driver.poll() is None, tools.finish(driver)
        family = psutil.Process(driver.pid).children(recursive=True)
        assert int((tmp_path / "stalled").read_text()) in [process.pid for process in family]
        with pytest.raises(ValueError, match="in use by another running study"):
            run_study(spec, out)
        if ending == "ctrl-c":
            os.killpg(driver.pid, signal.SIGINT)  # as a terminal sends it
            status, output = tools.finish(driver)
            assert status == 130, output
            assert "The same command resumes" in output
            assert "Traceback" not in output
        else:
            driver.kill()
            tools.finish(driver, seconds=30)
        tools.wait_until(lambda: not living(family), seconds=30)
    finally:
        driver.kill()
        for process in living(family):
            process.kill()

    with pytest.warns(UserWarning, match="partial"):
        load(out)
    take_log(tmp_path)
    saved = {}  # the steps that each run has on disk
    for path in out.glob("checkpoints/*/*.npz"):
        done = int(path.name.split("-")[0])
        saved[path.parent.name] = max(done, saved.get(path.parent.name, 0))
    assert any(8 <= done <= 50 for done in saved.values())
    saved |= {path.stem: 80 for path in out.glob("runs/*.json")}
    assert run_study(spec, out).reused > 0
    assert len(take_log(tmp_path)) == 3 * 80 - sum(saved.values())
    assert_same(tmp_path / "whole", out)


def test_a_local_start_under_uv_keeps_to_loopback_and_to_this_venv(tmp_path):
    alone = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    tools.need(*alone, "strace", "-f", "-o", os.devnull, "true")
    project, trace = tmp_path / "project", tmp_path / "trace"
    (folder := project / "sub").mkdir(parents=True)
    (project / "pyproject.toml").write_text('[project]\nname = "lab"\nversion = "1"\n')
    shutil.copy(study_learners.__file__, folder / "mine.py")
    spec = watched(tmp_path, steps=5, replicates=2, learner="mine:Watched")
    tools.write_study(folder / "study.toml", spec)

    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    traced = ["strace", "-f", "--seccomp-bpf", "-qq", "-s", "0", "-e", calls, "-o", trace]
    uv = [Path(sys.executable).with_name("uv"), "run", "--no-sync", "--offline"]
    # Nothing that an earlier Ray has left in this process may do the work of our switches.
    env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    env |= {"UV_PROJECT_ENVIRONMENT": sys.prefix, "HOME": str(tmp_path)}
    arguments = ["study.toml", "--out", "results", "--workers", 2]
    driver = tools.start(*arguments, before=[*alone, *traced, *uv], cwd=folder, env=env)
    status, output = tools.finish(driver)  # strace returns only when every process has ended
    assert status == 0, output

    text = trace.read_text()
    found = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', text))
    addresses = {ipaddress.ip_address(name.removeprefix("::ffff:")) for name in found}
    assert re.search(r"bind\(.*127\.0\.0\.1", text)
    assert re.search(r"connect\(.*127\.0\.0\.1", text)
    assert [address for address in addresses if not address.is_loopback] == []
    assert "htons(53)" not in text  # no name is looked up, even through a resolver on loopback
    # An uploaded folder would have put the learner elsewhere, and the results with it.
    assert set(take_log(tmp_path)["file"]) == {str(folder / "mine.py")}
    assert len(load(folder / "results", "summary")) == 2
