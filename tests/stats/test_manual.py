import json
import re
import runpy

import matplotlib.pyplot as plt


def test_the_code_in_the_manual_runs(project_root, tmp_path, monkeypatch, capsys):
    page = (project_root / "docs" / "limits.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "page.py").write_bytes("".join(re.findall(r"(?s)```python(.*?)```", page)).encode())
    runpy.run_path("page.py")
    plt.close()
    assert "Upper limit at 95% CL" in capsys.readouterr().out
    assert len(json.loads((tmp_path / "workspace.json").read_text())["channels"]) == 2
