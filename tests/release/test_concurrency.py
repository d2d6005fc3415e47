import subprocess
import sys
from pathlib import Path

import pandas as pd

import eigenleak

PROGRAM = Path(sys.executable).with_name("eigenleak")


def test_two_commands_and_their_workers_on_an_empty_folder_store_each_model_once(workspace, sweep_file, figures):
    grid = {"learning_rate": [0.003, 0.01, 0.03]}
    command = [PROGRAM, "sweep", sweep_file(grid=grid)]
    sweeps = [subprocess.Popen(command + more, stdout=subprocess.PIPE, text=True) for more in ([], ["--workers", "3"])]
    trained = [int(sweep.communicate()[0].split("; ")[1].split()[0]) for sweep in sweeps]
    assert [sweep.returncode for sweep in sweeps] == [0, 0]
    assert sum(trained) == 12
    assert len(list(workspace.glob("mlruns/eigenleak-*/*"))) == 12
    eigenleak.run_sweep(sweep_file(name="alone", grid=grid))
    pd.testing.assert_frame_equal(figures("study"), figures("alone"), check_exact=True)
