"""Runs a head without CPUs in this folder, and a worker node in another: PORT FOLDER."""

import os
import signal
import sys

import posterity_jobs  # noqa: F401  It turns usage reports off.

from ray._private.node import Node  # isort: skip
from ray.cluster_utils import Cluster

Node.start_api_server = lambda *_, **__: None  # That process asks cloud metadata services.
port, other = sys.argv[1:]
cluster, alike = Cluster(), {"object_store_memory": 2**27, "node_ip_address": "127.0.0.1"}
cluster.add_node(num_cpus=0, gcs_server_port=int(port), include_dashboard=False, **alike)
os.chdir(other)
os.environ |= dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR", "POSTERITY_HOME"), other)
cluster.add_node(num_cpus=2, temp_dir=f"{other}/ray", **alike)
print("Both nodes run")
signal.pause()
