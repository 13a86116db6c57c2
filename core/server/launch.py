"""Starting Streamlit afresh, so that no process loads both `core` and `leaflens.core`."""

import io
import ipaddress
import os
import socket
import subprocess
import sys

import psutil
import segno

from ..errors import LeafLensError
from ..system.paths import PROJECT_DIRECTORY
from .access import CODE_VARIABLE, HOST_VARIABLE, URL_VARIABLE, generate_code
from .limits import UPLOAD_MB


def launch_app(port: int, share: bool, address: str | None, browser: bool) -> int:
    if address and not share:
        raise LeafLensError(
            "--address needs --share: without an access code the app stays on this computer."
        )
    address = address or ("0.0.0.0" if share else "127.0.0.1")
    try:
        socket.create_server((address, port)).close()
    except OSError as error:
        raise LeafLensError(
            f"Cannot listen on {address}:{port} ({error.strerror}). Try another --port."
        ) from error
    codes = {
        CODE_VARIABLE: generate_code(8) if share else "",
        HOST_VARIABLE: generate_code(20) if share else "",
    }
    # As flags, these outrank any Streamlit configuration or variable on this computer.
    options = {
        "server.address": address,
        "server.port": port,
        "server.headless": str(share or not browser).lower(),
        "browser.gatherUsageStats": "false",
        "logger.hideWelcomeMessage": "true",  # It asks the internet for this computer's address.
        **({"server.maxUploadSize": UPLOAD_MB} if share else {}),
    }
    print(
        format_invitation(address, port, codes)
        if share
        else f"LeafLens is at http://localhost:{port}",
        flush=True,
    )
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(PROJECT_DIRECTORY / "app.py")]
    command += [f"--{name}={value}" for name, value in options.items()]
    # Each visitor's page runs on a thread, for which glibc would keep a heap of its own.
    environment = {"MALLOC_ARENA_MAX": "2", **os.environ, **codes}
    environment[URL_VARIABLE] = f"http://{list_reachable_addresses(address)[0]}:{port}"
    if os.name == "posix":
        os.execve(sys.executable, command, environment)
    return subprocess.call(command, env=environment)


def format_invitation(address: str, port: int, codes: dict[str, str]) -> str:
    first, *others = list_reachable_addresses(address)
    own = "localhost" if address == "0.0.0.0" else address
    code, qr_code = codes[CODE_VARIABLE], io.StringIO()
    segno.make(f"http://{first}:{port}/?code={code}", micro=False).terminal(qr_code, compact=True)
    return "\n".join(
        [
            qr_code.getvalue(),
            f"Address:      http://{first}:{port}",
            *(f"  or:         http://{other}:{port}" for other in others),
            f"Access code:  {code}",
            "",
            "Your own link, with your models and data. Keep it off the projector:",
            f"http://{own}:{port}/?code={codes[HOST_VARIABLE]}",
        ]
    )


def list_reachable_addresses(address: str) -> list[str]:
    return (list_local_addresses() or ["127.0.0.1"]) if address == "0.0.0.0" else [address]


def list_local_addresses() -> list[str]:
    """This computer's addresses, those of home routers and hotspots first. Nothing is sent."""
    up = {name for name, link in psutil.net_if_stats().items() if link.isup}
    found = [
        ipaddress.ip_address(entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in up and entry.family == socket.AF_INET
    ]
    usable = [str(ip) for ip in found if not ip.is_loopback and not ip.is_link_local]
    return sorted(usable, key=lambda ip: (not ip.startswith("192.168."), ip.startswith("172.17.")))
