"""What happens after a failed attempt."""

from metaorch.agents.context import Context
from metaorch.core import events as ev
from metaorch.core.state import TaskState


async def run(ctx: Context, task: TaskState) -> None:
    if task.attempts < task.allowance:
        ctx.log.record(ev.TaskRetried(task.id))
    else:
        ctx.log.record(ev.TaskFailed(task.id, "; ".join(map(str, task.failures[-1][:3]))))
