import time

import dagster as dg

from kg_pipeline.defs.definitions import defs


def wait_for(condition, *alive, seconds=180, pause=0.2):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline and all(process.poll() is None for process in alive)
        time.sleep(pause)


class Deployment:
    """The daemon's part, played in process."""

    def __init__(self, instance):
        self.instance, self.repository = instance, defs.get_repository_def()

    def tick(self, name="stale_assets", cursor=None):
        context = dg.build_sensor_context(self.instance, cursor, repository_def=self.repository, sensor_name=name)
        with dg.partition_loading_context(dynamic_partitions_store=self.instance):
            tick = self.repository.get_sensor_def(name).evaluate_tick(context)
        for request in tick.dynamic_partitions_requests:
            self.instance.add_dynamic_partitions(request.partitions_def_name, request.partition_keys)
        for event in tick.asset_events:
            self.instance.report_runless_asset_event(event)
        return tick

    def scheduled(self, name, at=None):
        context = dg.build_schedule_context(self.instance, at, repository_def=self.repository)
        schedule = self.repository.get_schedule_def(name)
        requests = schedule.evaluate_tick(context).run_requests
        return [self.launch(request, schedule.job_name) for request in requests]

    def launch(self, request, job=None):
        return self.repository.get_job(job or request.job_name).execute_in_process(
            request.run_config,
            self.instance,
            request.partition_key,
            raise_on_error=False,
            asset_selection=request.asset_selection,
            tags=request.tags,
        )

    def materialize(self, *names, config=None):
        """As a person does, from the UI or by a backfill."""
        assets = [dg.AssetKey(name) for name in names] or None
        return self.launch(dg.RunRequest(partition_key="notes", asset_selection=assets, run_config=config), "kg_build")
