"""The storage of a crowd: a pool on each node, served by the played provisioner or by the real one."""

from conformance.actors.bulk import BulkProvisioner, PacedPools
from conformance.base.errors import CannotRun
from conformance.world.rows import POOL_BYTES, Row
from conformance.world.scripted_storage import ScriptedStorage
from conformance.world.stage import Stage
from conformance.world.storage import Storage

# Each has a provisioner that keeps every claim and volume in memory.
_MOST_REAL_DRIVERS = 20


def check_can_serve(stage: Stage, row: Row) -> None:
    if stage.infrastructure.hostpath and row.nodes > _MOST_REAL_DRIVERS:
        raise CannotRun(
            f"Needs {row.nodes} nodes, but one machine runs the real driver for at most {_MOST_REAL_DRIVERS}."
        )


def bulk_storage(stage: Stage, row: Row, tracking: bool) -> Storage:
    """Return once each node's capacity is published, if it is tracked."""
    if stage.infrastructure.hostpath:
        return ScriptedStorage(stage, False, tracking, publish=True, hold=False, pool=str(POOL_BYTES))
    storage = Storage(stage, False, tracking=tracking, dynamic=True)
    around = (stage.client, stage.recorder, stage.nodes)
    pools = PacedPools(*around, stage.namespace, storage.driver, storage.name, tracking)
    for node in stage.nodes.names:
        pools.resize(node, POOL_BYTES)
    pools.pace(row.capacity_delay_s, row.capacity_writes_per_s)
    stage.actors.callback(pools.stop)
    stage.actors.callback(BulkProvisioner(*around, storage.name, storage.driver, pools).stop)
    return storage
