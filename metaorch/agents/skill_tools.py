"""Loading a skill on demand, and finding the command for one of its scripts."""

from collections.abc import Sequence
from pathlib import Path

from metaorch.agents import recall
from metaorch.agents.edits import Refusal
from metaorch.agents.job import Job, Result
from metaorch.core.errors import UserError
from metaorch.host import documents
from metaorch.learning.skills import Skill
from metaorch.llm.prompts import render, say


async def load(job: Job, skill: str, file: str = "") -> Result:
    if isinstance(found := _find(job, skill), Refusal):
        return found
    readable = [path for path in found.files if not job.ctx.config.run.hides(path)]
    if not file:
        return render("skill", skill=found, files=readable)
    if file not in readable:
        return Refusal(say("path_missing", path=file))
    try:
        return documents.read_text(found.folder / file)
    except UserError:
        return Refusal(say("path_binary", path=file))


def command(job: Job, name: str, script: str, arguments: Sequence[str]) -> tuple[str, Path] | Refusal:
    """The shell line, and the folder that the sandbox must let it read."""
    if isinstance(skill := _find(job, name), Refusal):
        return skill
    if not (path := next((each for each in skill.scripts if script in (each, each.removeprefix("scripts/"))), None)):
        return Refusal(say("skill_script_unknown", name=name, scripts=", ".join(skill.scripts) or "-"))
    return skill.command(path, arguments), skill.folder.resolve()


def _find(job: Job, name: str) -> Skill | Refusal:
    if not (skill := job.ctx.skills.get(name)):
        return Refusal(say("skill_unknown", name=name, skills=", ".join(job.ctx.skills)))
    recall.note_use(job.ctx, job.task.id, [f"skill/{name}"])
    return skill
