"""Serves one sandbox. Its socket lives in that sandbox's network, so no other can reach it and it needs no login."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress

import h11

from podium.broker.exchange import Exchange, Refusal, next_event
from podium.contracts.sandbox import Jail, Process, Sandbox

MOST_CONNECTIONS = 256

Handler = Callable[[Exchange], None]
log = logging.getLogger(__name__)


@contextmanager
def brokered(
    sandbox: Sandbox,
    jail: Jail,
    argv: Sequence[str],
    proxy: Handler,
    routes: Mapping[str, Handler],
    *,
    inherit_stdio: bool = False,
) -> Iterator[Process]:
    """`routes` are by path prefix. On leaving, the sandbox is dead and its requests have ended."""
    process = sandbox.start(jail, argv, inherit_stdio=inherit_stdio)
    with closing(_Broker(process.listener.dup(), proxy, routes)), closing(process):
        yield process


class _Broker:
    def __init__(self, listener: socket.socket, proxy: Handler, routes: Mapping[str, Handler]) -> None:
        self._listener = listener
        self._proxy = proxy
        self._routes = routes
        self._serving: set[threading.Thread] = set()
        self._acceptor = threading.Thread(target=self._accept, name="broker", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        # A handler that waits on a silent provider ends by itself later, and settles its call then.
        for thread in list(self._serving):
            thread.join(2 / max(len(self._serving), 1))

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                peer, _ = self._listener.accept()
                if len(self._serving) >= MOST_CONNECTIONS:
                    peer.close()
                    continue
                self._serving.add(thread := threading.Thread(target=self._serve, args=(peer,), daemon=True))
                thread.start()

    def _serve(self, peer: socket.socket) -> None:
        connection = h11.Connection(h11.SERVER)
        try:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while isinstance(request := next_event(connection, peer), h11.Request):
                self._handle(Exchange(connection, peer, request))
                if connection.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                    break
                connection.start_next_cycle()
        except (OSError, h11.RemoteProtocolError):
            pass
        except Exception:
            log.exception("the broker failed on a request")
        finally:
            peer.close()
            self._serving.discard(threading.current_thread())

    def _handle(self, exchange: Exchange) -> None:
        routed = (handler for prefix, handler in self._routes.items() if exchange.target.startswith(prefix))
        try:
            if not exchange.target.startswith("/"):
                self._proxy(exchange)
            elif handler := next(routed, None):
                handler(exchange)
            else:
                raise Refusal(404, "this step has no such service")
        except Refusal as refusal:
            exchange.reply(refusal.status, f"Podium: {refusal}\n".encode(errors="replace"))
