"""Serves a Flask app on a thread."""

import logging
import re
import socket
import threading

from flask import Flask
from werkzeug.serving import WSGIRequestHandler, make_server

from sillnet_edge.errors import InputError


class _Handler(WSGIRequestHandler):
    timeout = 10  # seconds; a stalled client gives its thread back

    def log(self, *_: object) -> None:
        logging.getLogger(__name__).debug("%s", self.command)


class WebServer:
    def __init__(self, app: Flask, address: str) -> None:
        """`address` is PORT, on loopback, or HOST:PORT."""
        match = re.fullmatch(r"(?:([\w.-]+):)?(\d{1,5})", address)
        if not match or int(match[2]) > 65535:
            raise InputError(f"{address!r} is not an address: use PORT or HOST:PORT")
        try:
            # Bound here, since werkzeug would end the process if the port were taken.
            with socket.create_server((match[1] or "127.0.0.1", int(match[2]))) as listener:
                self.host, self.port = listener.getsockname()
                self._server = make_server(
                    self.host, self.port, app, True, request_handler=_Handler, fd=listener.fileno()
                )
        except OSError as error:
            raise InputError(
                f"cannot listen on {address} ({error.strerror}): choose another"
            ) from None
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._server.shutdown()
        self._thread.join()
