"""List or replace a whole word in the files that git does not ignore."""

import argparse
import os
import re
import subprocess
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("old")
parser.add_argument("new")
parser.add_argument("paths", nargs="*")
parser.add_argument("--write", action="store_true")
args = parser.parse_intermixed_args()

word = re.compile(rb"(?<![\w\x80-\xff])" + re.escape(args.old.encode()) + rb"(?![\w\x80-\xff])")
listed = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard", "--", *args.paths])
total = 0
for path in sorted({Path(os.fsdecode(name)) for name in listed.split(b"\0")[:-1]}):
    if path.is_symlink() or not path.is_file() or b"\0" in (data := path.read_bytes()):
        continue
    changed, count = word.subn(lambda _: args.new.encode(), data)
    total += count
    if count and args.write:
        path.write_bytes(changed)
        print(f"{path}: {count}")
    elif count:
        for number, line in enumerate(data.splitlines(), 1):
            if word.search(line):
                print(f"{path}:{number}: {line.decode(errors='replace').strip()[:160]}")
print(f"{total} replaced" if args.write else f"{total} found; nothing was changed")
