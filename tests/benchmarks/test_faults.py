"""A short, seeded run of the fault harness. `make faults` is the long one."""

import pytest

from benchmarks.field.faults import Harness
from benchmarks.field.processes import Fault, Injection, launcher
from benchmarks.field.subject import Broken, Subject
from benchmarks.scale import TINY


@pytest.mark.slow
def test_the_station_comes_through_every_kind_of_job_and_a_lying_disk_is_noticed(tmp_path, weights):
    with launcher(tmp_path) as commands:
        subject = Subject(tmp_path, commands)
        harness = Harness(subject, commands, TINY)
        harness.run(weights)
        assert len(harness.tally) == 13
        assert all(harness.tally.values())

        sheet = subject.sheet(subject.arrive(4))
        subject.ingest()
        lie = Injection(subject.disk, Fault.LYING_DISK)
        subject.acknowledge(subject.run("label", "--from", sheet, injection=lie))
        with pytest.raises(Broken, match=r"label is lost|damaged|malformed"):
            subject.check()
