from pathlib import Path

import pytest
import yaml

from eigenleak.config.audit import AuditTrain
from eigenleak.config.loading import load
from eigenleak.config.writing import as_written


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("mine.py:fit(sizes=(3, 4))", "../mine.py:fit(sizes=(3, 4))"),
        ("mine:fit", "../mine.py:fit"),
        ("mine.fit(rate=0.5)", "../mine.py:fit(rate=0.5)"),
        ("json:dumps", "json:dumps"),
    ],
)
def test_code_is_named_so_that_another_folder_finds_it(workspace, given, written):
    Path("mine.py").write_text("def fit(X, y, seed, sizes=(), rate=1): ...")
    assert as_written(load({"script": given}, AuditTrain), Path("out")) == {"script": written}


def test_every_kind_of_setting_is_read_back_as_it_was(workspace):
    Path("start.pt").touch()
    Path("out").mkdir()
    given = {"model": "mlp-8-4", "class_weight": [1, 3], "early_stopping": True, "schedule": "cosine"}
    given |= {"dp": {"epsilon": 2}, "start_from": {"file": "start.pt", "frozen": "body"}, "params": {"depth": None}}
    first = load(given, AuditTrain)
    Path("out/train.yaml").write_text(yaml.safe_dump(as_written(first, Path("out"))))
    again = load("out/train.yaml", AuditTrain)
    assert again.start_from.file.resolve() == first.start_from.file.resolve()
    assert again.model_dump(exclude={"start_from"}) == first.model_dump(exclude={"start_from"})
