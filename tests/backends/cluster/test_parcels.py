import json
from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from compatgrid.backends.cluster.parcels import encode
from compatgrid.model.coverage_data import CoverageRequest
from compatgrid.model.job import Job
from compatgrid.model.settings import Settings
from tests.judge.test_rules import COMMAND, lock

SERVICES = Settings.model_validate({"services": {"postgresql": {"user": "app"}, "redis": {}}}).services
COVERAGE = CoverageRequest(tool=lock(coverage="7.0"), modules=("lib",), branch=True, concurrency=(), sigterm=False)


@pytest.mark.parametrize("changes", [{"services": Settings().services}, {"services": SERVICES}, {"coverage": COVERAGE}])
def test_a_job_reaches_a_worker_or_comes_back_from_a_bundle_unchanged(changes):
    job = replace(COMMAND, **changes)
    assert TypeAdapter(Job).validate_python(json.loads(encode(job).text)) == job
    assert Job.from_json(job.to_json()) == job
