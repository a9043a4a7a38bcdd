"""Making a cluster from plain machines."""

import socket
import time
from ipaddress import ip_address

from pcatde_dist.ensemble.hosting import Node, reach, usable_cores
from pcatde_dist.ensemble.signals import Stop
from pcatde_dist.errors import InputError, PcatdeError


def keep_node(*, head: str | None = None, join: str | None = None, cores: int | None = None) -> None:
    """Is a node of a Ray cluster until a signal comes, and prints the head's address once it is up.

    Parameters
    ----------
    head : str, optional
        This machine's "HOST:PORT", to start a cluster.
    join : str, optional
        The "HOST:PORT" of another machine's head.
    cores : int, optional
        How many to offer. By default, all that this process may use.

    Examples
    --------
    >>> pcatde_dist.keep_node(join="192.0.2.1:6379")
    """
    if (head is None) == (join is None):
        raise InputError("give either --head HOST:PORT, to start a cluster, or --join HOST:PORT")
    options: dict[str, object]
    if join:
        address, own = reach(join)
        options = {"gcs_address": address, "node_ip_address": own}
    else:
        options = _head_options(str(head))
    options["num_cpus"] = usable_cores() if cores is None else cores
    with Stop(time.monotonic(), None) as stop, Node({}, **options) as node:
        print(node.head_address(), flush=True)
        while not stop.signal:
            if node.process.poll() is not None:
                raise PcatdeError("the node has ended, probably because its head has")
            time.sleep(0.1)


def _head_options(address: str) -> dict[str, object]:
    host, _, port = address.rpartition(":")
    try:
        with socket.create_server((socket.gethostbyname(host), int(port))) as server:
            own = server.getsockname()[0]
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"--head {address}: not a free HOST:PORT of this machine: {error}") from error
    if own == "0.0.0.0":
        raise InputError(f"--head {address}: name the address at which the other nodes reach this machine")
    if ip_address(own).is_loopback and host not in (own, "localhost"):
        raise InputError(
            f"--head {address}: on this machine that name stands for {own}, which no other node can reach; "
            "give the machine's address on the cluster's network"
        )
    return {"node_ip_address": own, "gcs_server_port": int(port)}
