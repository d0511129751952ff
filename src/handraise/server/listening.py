"""The server's socket."""

import errno
import socket

from handraise.errors import UnavailableError


def listen(host: str, port: int) -> socket.socket:
    """Bound before anything else starts, so that a taken port costs nothing. Port 0 takes a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)  # so asyncio sets NODELAY
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen(2048)
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRINUSE:
            raise UnavailableError(f"port {port} on {host} is in use; choose another with --port") from None
        raise UnavailableError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    return listener
