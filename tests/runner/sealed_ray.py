"""Running a scenario that starts Ray where it can reach nothing: in a network namespace with only loopback.

Run as a module, this is the scenario: `sealed_ray NAME ARGUMENT...`.
"""

import ipaddress
import os
import subprocess
import sys
import threading
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from sslsdata.features import extract
from sslsdata.runner.workers import Workers
from sslsdata.store.workspace import Workspace
from tests.runner.bodies import wait_until

SEALED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def can_seal():
    try:
        return bool(find_spec("ray")) and subprocess.run([*SEALED, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def run_sealed(home, scenario, *arguments):
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    root = str(Path(__file__).parents[2])
    command = [*SEALED, sys.executable, "-m", __name__, scenario.__name__, *arguments]
    environment = os.environ | SETTINGS | {"HOME": str(home), "PYTHONPATH": root}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def command_on_loopback(*arguments):
    """Runs a command that starts a local cluster, which must then be listening to this machine alone."""
    import psutil

    from sslsdata.cli import main

    main(list(arguments), standalone_mode=False)
    listening = [each.laddr.ip for each in psutil.net_connections() if each.status == psutil.CONN_LISTEN]
    assert listening
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening), listening


def write_then_hang_on(doomed_node, marker, *arguments):
    """The doomed node commits a shard and never reports it, so that shard is written twice."""
    import ray

    if ray.get_runtime_context().get_node_id() != doomed_node:
        wait_until(marker.exists)
        return extract._write_shard(*arguments)
    extract._write_shard(*arguments)
    marker.touch()
    threading.Event().wait()


def extract_losing_a_node(workspace, marker):
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 << 20}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        doomed = cluster.add_node(**node)

        def remove_node():
            wait_until(Path(marker).exists)
            cluster.remove_node(doomed, allow_graceful=False)

        extract._write_shard = partial(write_then_hang_on, doomed.node_id, Path(marker))
        remover = threading.Thread(target=remove_node, daemon=True)
        remover.start()
        outcome = extract.extract_features(
            Workspace.at(workspace), extract.ExtractOptions(backbone="motion"), Workers(ray=cluster.address)
        )
        assert not outcome.failures, outcome
        remover.join()
        assert not doomed.any_processes_alive()
    finally:
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    # Imported by name, so that the workers can import its functions too.
    getattr(import_module(__spec__.name), sys.argv[1])(*sys.argv[2:])
