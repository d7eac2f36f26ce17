"""Which kind of worker does a job."""

from contextlib import suppress

from metaorch.agents import loop, whole_file
from metaorch.agents.job import Job, Outcome
from metaorch.llm.gateway import ToolsRefused


async def work(job: Job) -> Outcome:
    gateway = job.ctx.gateway
    if gateway.takes_tools(await gateway.model(job.role.model)):
        with suppress(ToolsRefused):
            return await loop.work(job)
    return await whole_file.work(job)
