"""`handaxe run --workers 2` as a process of its own: how it ends, and what it leaves."""

import os
import signal

import psutil
import pytest
import study_tools as tools
from study_tools import assert_same, take_log, watched

from handaxe.experiments.studies import load, run_study

pytestmark = pytest.mark.xdist_group("workers")


def living(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(alive, processes))


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_driver_leaves_no_process_and_resumes_exactly(ending, tmp_path):
    spec = watched(tmp_path, replicates=3)
    run_study(spec, tmp_path / "whole")
    take_log(tmp_path)
    study, out = tools.write_study(tmp_path / "study.toml", spec), tmp_path / "out"
    (tmp_path / "stall-50").touch()
    driver, family = tools.start(study, "--out", out, "--workers", 2), []
    try:
        tools.wait_until(lambda: list(out.glob("runs/*.zip")) or driver.poll() is not None)
        assert driver.poll() is None, tools.finish(driver)
        family = psutil.Process(driver.pid).children(recursive=True)
        assert int((tmp_path / "stalled").read_text()) in [process.pid for process in family]
        with pytest.raises(ValueError, match="in use by another running study"):
            run_study(spec, out)
        if ending != "SIGKILL":
            os.killpg(driver.pid, signal.Signals[ending])  # as a terminal or a batch system does
            status, output = tools.finish(driver)
            assert status == 128 + signal.Signals[ending], output
            assert "The same command resumes" in output
            assert output.count("\n") == 1, output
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
    saved |= {path.stem: 80 for path in out.glob("runs/*.zip")}
    assert run_study(spec, out).reused > 0
    assert len(take_log(tmp_path)) == 3 * 80 - sum(saved.values())
    assert_same(tmp_path / "whole", out)
