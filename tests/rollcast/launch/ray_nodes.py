"""A Ray cluster of two nodes on loopback, whose second is killed and replaced on SIGUSR1.

The head has room for one actor only, so any other is on the second.
"""

import signal

from ray.cluster_utils import Cluster

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
node = {"node_ip_address": "127.0.0.1", "object_store_memory": 80 << 20}
cluster = Cluster()
cluster.add_node(num_cpus=1, include_dashboard=False, **node)
second = cluster.add_node(num_cpus=2, **node)
print(f"head {cluster.address}\nsecond {second.node_id}\nready", flush=True)

signal.sigwait([signal.SIGUSR1])
cluster.remove_node(second, allow_graceful=False)
print("removed", flush=True)
cluster.add_node(num_cpus=2, **node)
signal.pause()
