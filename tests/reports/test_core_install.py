import json
import subprocess
import sys

from tests.support.exports import make_gold_records

SCRIPT = """
import json, sys

# None in sys.modules makes the import fail, as if the package were not installed.
sys.modules |= dict.fromkeys(["pooch", "scipy", "sklearn", "spacy", "torch", "transformers"])
from toxspans.cli import main

sys.exit(max(map(main, json.loads(sys.argv[1]))))
"""


def test_result_commands_need_no_extra(forum_results, tmp_path):
    (tmp_path / "gold.json").write_text(json.dumps(make_gold_records(forum_results)))
    gold_flag = f"--gold={tmp_path}/gold.json"
    commands = [
        ["report", str(forum_results), gold_flag, f"--output={tmp_path}/report.html"],
        ["export", str(forum_results), "--threshold=0.4", f"--output={tmp_path}/export.xlsx"],
        ["evaluate", f"--predictions={forum_results}", gold_flag],
        ["analyse", f"--predictions={forum_results}", gold_flag, f"--output={tmp_path}/analysis"],
    ]
    command = [sys.executable, "-c", SCRIPT, json.dumps(commands)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr
    assert "PR-AUC           none" not in process.stdout
