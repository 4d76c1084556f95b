"""A worker that is killed once an activity has done its work, before Temporal hears of it.

python -m support.dying_worker PROJECT ACTIVITY
"""

import asyncio
import os
import signal
import sys
from datetime import timedelta
from pathlib import Path

from temporalio import activity, worker

from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.runtime.connection.cluster import connect_cluster
from rootcase.worker import make_activities, run_worker, task_queue


class Dying(worker.Interceptor):
    def __init__(self, fatal):
        self.fatal = fatal

    def intercept_activity(self, next):
        fatal = self.fatal

        class Inbound(worker.ActivityInboundInterceptor):
            async def execute_activity(self, input):
                result = await super().execute_activity(input)
                if activity.info().activity_type == fatal:
                    os.kill(os.getpid(), signal.SIGKILL)
                return result

        return Inbound(next)

    def workflow_interceptor_class(self, input):
        return _Impatient


class _Impatient(worker.WorkflowInboundInterceptor):
    """Has the server notice a death sooner."""

    def init(self, outbound):
        class Outbound(worker.WorkflowOutboundInterceptor):
            def start_activity(self, input):
                input.heartbeat_timeout = timedelta(seconds=4)
                return super().start_activity(input)

        super().init(Outbound(outbound))


async def main(project, fatal):
    settings = load_settings(Path(project))
    store = Store(settings.home)
    client = await connect_cluster(settings)
    async with run_worker(
        client, task_queue(settings, store), make_activities(settings, store), [Dying(fatal)]
    ):
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
