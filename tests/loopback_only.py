"""Runs a command in a network namespace that has only loopback, and counts its tries to reach anything else.

Usage: python loopback_only.py REPORT COMMAND...
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

UNSHARE = ["unshare", "--user", "--map-root-user", "--net"]
SIOCSIFFLAGS, UP_AND_RUNNING = 0x8914, 0x41


def wrapper(report):
    """Return the words that run a command in the namespace, and write its count of tries to `report`."""
    return [*UNSHARE, sys.executable, __file__, report]


def is_possible():
    """Say whether this system lets a user make a network namespace."""
    return subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


def tries():
    """Count packets to an address without a route, and questions to a name server that is not there."""
    rows = [line.split() for line in Path("/proc/net/snmp").read_text().splitlines()]
    counts = {
        names[0][:-1] + name: value
        for names, values in zip(rows[::2], rows[1::2], strict=True)
        for name, value in zip(names, values, strict=True)
    }
    if (version6 := Path("/proc/net/snmp6")).exists():
        counts |= dict(line.split() for line in version6.read_text().splitlines())
    return sum(
        int(counts.get(name, 0)) for name in ("IpOutNoRoutes", "Ip6OutNoRoutes", "UdpNoPorts", "Udp6NoPorts")
    )


if __name__ == "__main__":
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))
    # Through a proxy on loopback, a library could call home unseen.
    variables = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    status = subprocess.run(sys.argv[2:], env=variables).returncode
    Path(sys.argv[1]).write_text(str(tries()))
    sys.exit(status)
