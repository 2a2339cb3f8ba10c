import json
import subprocess
import sys
from pathlib import Path

from tests.service.harness import PATIENCE, Shell


def test_chunks_come_back_in_order_past_the_object_stores_size_and_end_with_their_refit(tmp_path):
    program = [sys.executable, Path(__file__).with_name("spreading.py")]
    output = subprocess.check_output(program, timeout=PATIENCE, **Shell(tmp_path).options())
    assert json.loads(output.splitlines()[-1]) == {
        "order": list(range(20)),
        "writable": True,
        "threads": 1,
        "error": "Chunks can be wrong.",
        "survivors": 0,
    }
