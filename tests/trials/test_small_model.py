"""A real small model, served by Ollama. See docs/trials.md."""

import os
import runpy

import pytest


@pytest.mark.trial
@pytest.mark.timeout(1800)
def test_a_two_file_request_lands(folder):
    name, base = os.environ["TRIAL_MODEL"], os.environ["TRIAL_API_BASE"]
    folder.config = {
        "models": {"default": {"name": name, "api_base": base, "tool_calls": False, "context_tokens": 4096}}
    }
    request = "Create mathutils.py with is_even(n), and strutils.py with reverse(s) that reverses a string."

    running = folder.start("build", request, "--json", installed=True)
    running.process.wait()

    assert running.wait().expect(0).json["applied"]
    is_even = runpy.run_path(str(folder.root / "mathutils.py"))["is_even"]
    assert is_even(4) and not is_even(7)
    assert runpy.run_path(str(folder.root / "strutils.py"))["reverse"]("abc") == "cba"
