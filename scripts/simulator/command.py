"""The simulator as a process of its own."""

import argparse
import gc
import os
import signal

from . import demo, demo_catalog, population
from .control import Commands
from .guest import SandboxProxy, add_demo_files
from .guest.control import GuestCommands
from .routes import FEATURES
from .settings import DEFAULT_KEY
from .simulator import Simulator


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="simulator",
        description="Serves the E2B API on loopback, and prints its URL when ready. "
                    "Commands under /_sim/ steer it; see control.py.")
    add = parser.add_argument
    add("--demo", action="store_true", help="a small fleet that changes, and allows writes")
    add("--running", type=int, default=0, metavar="N", help="seed N running sandboxes")
    add("--paused", type=int, default=0, metavar="N", help="seed N paused sandboxes")
    add("--ended", type=int, default=0, metavar="N", help="seed N ended ones, 2 events each")
    add("--log-entries", type=int, default=0, metavar="N", help="give each seeded one N entries")
    add("--metadata-keys", type=int, default=0, metavar="N", help="give each seeded one N keys")
    add("--seed", type=int, default=0, help="the same seed gives the same fleet")
    add("--latency", type=float, default=0, metavar="SECONDS", help="of every request")
    add("--quota", action="store_true", help="limit the rate of requests as production does")
    add("--allow-writes", action="store_true", help="serve pause, resume, extend and kill too")
    add("--files", action="store_true", help="also be the sandbox proxy; a second line has its URL")
    add("--lack", action="append", default=[], choices=FEATURES, help="be an older server")
    add("--key", default=DEFAULT_KEY, help="the API key to accept (default: %(default)s)")
    add("--port", type=int, default=0, help="default: any free one")
    add("--prefix", default="", metavar="PATH", help="serve the routes below this path")
    add("--cert-file", metavar="PEM", help="serve HTTPS with this certificate")
    add("--key-file", metavar="PEM", help="the certificate's private key")
    return parser.parse_args()


def main() -> None:
    options = _parse_arguments()
    stop_signals = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals)  # before any thread inherits the mask

    simulator = Simulator(seed=options.seed, port=options.port, prefix=options.prefix,
                          latency=options.latency, cert_file=options.cert_file,
                          key_file=options.key_file)
    simulator.key = options.key
    simulator.allow_writes = options.allow_writes or options.demo
    if options.quota:
        simulator.limit_as_in_production()
    simulator.lack(*options.lack)
    simulator.control = Commands(simulator)

    # Collections that walk a large fleet would stall requests, and a first sweep that had to
    # encode every row would measure us instead of the client.
    gc.disable()
    simulator.populate(options.running, options.paused, options.log_entries, options.ended)
    if options.metadata_keys:
        population.widen_metadata(simulator.fleet, options.metadata_keys)
    for sandbox in simulator.sandboxes():
        sandbox.row_bytes()
    gc.freeze()
    gc.enable()
    if options.demo:
        demo.start(simulator.fleet)
        demo_catalog.start(simulator.catalog)

    urls = [simulator.url]
    if options.files:
        proxy = SandboxProxy(simulator, latency=options.latency, populate=add_demo_files)
        simulator.control = GuestCommands(proxy)
        urls.append(proxy.url)
    print(*urls, sep="\n", flush=True)
    while signal.sigtimedwait(stop_signals, 1) is None:
        if options.demo:
            demo.step(simulator.fleet)
            demo_catalog.step(simulator.catalog)
    simulator.close()
    os._exit(0)  # freeing a large fleet object by object takes seconds
