"""A scripted command agent: `command_agent.py SCRIPT LOG [PROMPT_FILE]`.

SCRIPT maps "task/attempt", "task" or a purpose to a shell line. Each start adds a line to LOG.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

script = json.loads(Path(sys.argv[1]).read_text())
prompt = Path(sys.argv[3]).read_text() if sys.argv[3:] else sys.stdin.read()
purpose, task, attempt = (os.environ.get(f"METAORCH_{name}") for name in ("PURPOSE", "TASK", "ATTEMPT"))
with open(sys.argv[2], "a") as log:
    log.write(json.dumps({"purpose": purpose, "task": task, "prompt": prompt}) + "\n")
keys = (f"{task}/{attempt}", task) if purpose == "work" else (purpose,)
line = next((script[key] for key in keys if key in script), "echo Nothing is scripted for this.")
sys.exit(subprocess.run(line, shell=True, input=prompt.encode()).returncode)
