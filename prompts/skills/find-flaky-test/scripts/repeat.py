"""Run a shell line many times, with different hash seeds and time zones, and count its failures."""

import argparse
import os
import subprocess

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("times", type=int)
parser.add_argument("command", nargs=argparse.REMAINDER)
args = parser.parse_args()
if not args.command:
    parser.error("name the command to repeat")

failures = 0
for number in range(args.times):
    varied = {"PYTHONHASHSEED": str(number), "TZ": ("UTC0", "EAST-13", "WEST+11")[number % 3]}
    done = subprocess.run(args.command, shell=len(args.command) == 1, env={**os.environ, **varied}, capture_output=True)
    failures += bool(done.returncode)
    if done.returncode and failures == 1:
        print(f"First failure, with {varied}:\n{(done.stdout + done.stderr).decode(errors='replace')[-3000:]}")
print(f"{failures} of {args.times} failed")
