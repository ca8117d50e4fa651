"""A viser server that only its own page can use, and that never reaches for the internet.

Browsers let any site open a WebSocket to 127.0.0.1, and viser has no setting against that. So
this wraps the one call by which it starts listening, and fails if viser did not make that call.
"""

from __future__ import annotations

import socket
from http import HTTPStatus
from typing import Any
from unittest.mock import patch

import viser
import websockets.asyncio.server
from websockets.http11 import Request

_LOCAL_NAMES = ("127.0.0.1", "localhost", "[::1]")
_CONTENT_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'"
)
_PING_S = 1.0


class PrivateServer(viser.ViserServer):
    """A viser server that other sites' pages can neither reach nor embed."""

    def __init__(self, listener: socket.socket, label: str, patience: float) -> None:
        """A tab that answers no ping for `patience` seconds is dropped."""
        serve = websockets.asyncio.server.serve
        guarded = []

        def serve_guarded(handler: Any, _host: str, _port: int, **options: Any) -> Any:
            serve_page = options["process_request"]

            def screen(connection: Any, request: Request) -> Any:
                if not _from_own_page(request):
                    return connection.respond(HTTPStatus.FORBIDDEN, "open rlrun's own address\n")
                response = serve_page(connection, request)
                if response:
                    response.headers["Content-Security-Policy"] = _CONTENT_POLICY
                return response

            guarded.append(True)
            options |= {"process_request": screen, "ping_interval": _PING_S}
            return serve(handler, sock=listener, ping_timeout=patience, close_timeout=0, **options)

        with patch.object(websockets.asyncio.server, "serve", serve_guarded):
            super().__init__("127.0.0.1", 0, label, verbose=False)
        if not guarded:
            raise SystemExit(f"viser {viser.__version__} cannot be kept private: install 1.1")

    def request_share_url(self, verbose: bool = True) -> None:
        """viser would open a public tunnel."""


def _from_own_page(request: Request) -> bool:
    """Any port will do, for SSH tunnels. A foreign name that resolves to here will not.

    Nor will a query: viser's page takes from it another server whose scripts it would run.
    """
    host = ",".join(request.headers.get_all("Host"))
    name, _, port = host.rpartition(":")
    return (
        (name if port.isdigit() else host) in _LOCAL_NAMES
        and request.headers.get_all("Origin") in ([], [f"http://{host}"])
        and request.path == "/"
    )
