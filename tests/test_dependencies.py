import re
import tomllib


def test_every_dependency_has_a_floor_and_mlflow_a_ceiling(root):
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    extras = [each for name, listed in project["optional-dependencies"].items() if name != "dev" for each in listed]
    assert [each for each in project["dependencies"] + extras if ">=" not in each] == []
    assert any(re.match(r"mlflow>=.*,<", each) for each in project["dependencies"])
