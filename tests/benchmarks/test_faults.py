"""A short, seeded run of the fault harness. `make faults` is the long one."""

import pytest

from benchmarks.field.faults import Harness
from benchmarks.field.ground import Broken, Ground
from benchmarks.field.processes import Fault, Sabotage, launcher
from benchmarks.scale import TINY


def test_the_station_comes_through_every_kind_of_job_and_a_lying_disk_is_noticed(tmp_path, weights):
    with launcher(tmp_path) as commands:
        ground = Ground(tmp_path, commands)
        harness = Harness(ground, commands, TINY)
        harness.run(weights)
        assert len(harness.tally) == 11
        assert all(harness.tally.values())

        sheet = ground.sheet(ground.arrive(4))
        ground.take_in()
        lie = Sabotage(ground.disk, Fault.LYING_DISK)
        ground.hear(ground.run("label", "--from", sheet, sabotage=lie))
        with pytest.raises(Broken, match=r"label is lost|damaged|malformed"):
            ground.check()
