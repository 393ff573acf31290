"""CPU is counted over all of a product's processes. The ways take turns, so that drift hits all alike."""

import argparse
import asyncio
import itertools
import json
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import uvloop

from benchmarks.gateway.load import Way, calls, next_event, open_stream
from benchmarks.gateway.messages import bodies
from tests.support.running import Running, eventually, free_port

SETTLE_SECONDS = 1.5  # entries are shipped and indexed after their calls, and that counts too
SEEDS = itertools.count()


@contextmanager
def started(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


def set_up(stack, scratch):
    agent = stack.enter_context(
        started(sys.executable, "-m", "benchmarks.gateway.agent", stdout=subprocess.PIPE)
    )
    host = f"127.0.0.1:{int(agent.stdout.readline())}"
    url = f"http://{host}/a2a"
    port = free_port()
    mitmdump = Path(sys.executable).with_name("mitmdump")
    stock = stack.enter_context(
        started(mitmdump, "-q", "--listen-host=127.0.0.1", f"-p{port}", "--set", f"confdir={scratch}")
    )
    gateway = Running(scratch / "home").start()
    stack.callback(gateway.stop)
    card = {"name": "Rates", "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC"}]}
    gateway.approve("rates", card=json.dumps(card))
    eventually(lambda: listening(port))
    routes, proxy, pid = urlsplit(gateway.routes), urlsplit(gateway.proxy), gateway.process.pid
    return gateway, [
        Way("direct", urlsplit(url).port, "/a2a", host),
        Way("mitmdump", port, url, host, stock.pid),
        Way("routes door", routes.port, "/agents/rates/", routes.netloc, pid),
        Way("proxy door", proxy.port, url, host, pid),
    ]


async def compare(ways, *, findings, connections, count, rounds):
    cpu, seconds, redacted = defaultdict(list), defaultdict(list), defaultdict(int)
    for _, way in itertools.product(range(rounds), ways):
        messages = bodies(count, findings=findings, seed=next(SEEDS))
        before = way.cpu_seconds()
        taken, changed = await calls(way, messages, connections)
        time.sleep(SETTLE_SECONDS if "door" in way.name else 0)
        cpu[way.name].append((way.cpu_seconds() - before) / count * 1e6)
        seconds[way.name] += taken
        redacted[way.name] += changed
    print(f"\n{'a dozen findings' if findings else 'nothing to redact'}, {connections} at once")
    print(f"{'':12}{'CPU µs':>8}{'ratio':>7}{'+p50 ms':>9}{'+p99 ms':>9}{'RSS MB':>8}{'redacted':>10}")
    floor = statistics.quantiles(seconds["direct"], n=100)
    for way in ways[1:]:
        spent, cuts = statistics.median(cpu[way.name]), statistics.quantiles(seconds[way.name], n=100)
        print(
            f"{way.name:12}{spent:8.0f}{spent / statistics.median(cpu['mitmdump']):7.2f}"
            f"{(cuts[49] - floor[49]) * 1e3:9.2f}{(cuts[98] - floor[98]) * 1e3:9.2f}"
            f"{way.megabytes():8.0f}{redacted[way.name] / count / rounds:10.1%}"
        )


async def event_delay(way):
    reader, writer = await open_stream(way, events=500, pause=0.003)
    delays = [
        came - update["metadata"]["at"] for came, update in [await next_event(reader) for _ in range(500)]
    ]
    writer.close()
    return statistics.median(delays) * 1e3


async def streams(ways, count):
    direct, _, *doors = ways
    floor = await event_delay(direct)
    print(
        f"\n{'streams':12}{'+p50 ms an event':>18}{f'RSS MB with {count} open':>24}{'of which the worker':>21}"
    )
    for way in doors:
        delay = await event_delay(way) - floor
        opened = [await open_stream(way, events=99, pause=10) for _ in range(count)]
        await asyncio.gather(*(next_event(reader) for reader, _ in opened))
        worker = way.processes()[1].memory_info().rss / 1e6
        print(f"{way.name:12}{delay:18.2f}{way.megabytes():24.0f}{worker:21.0f}")
        for _, writer in opened:
            writer.close()
        await asyncio.sleep(2)


async def measure(gateway, ways, options):
    for way in ways:
        await calls(way, bodies(1000, seed=next(SEEDS)), 8)
    if "calls" in options.only:
        for findings, connections in itertools.product((False, True), (1, 32)):
            await compare(
                ways, findings=findings, connections=connections, count=options.calls, rounds=options.rounds
            )
    if "streams" in options.only:
        await streams(ways, options.streams)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=3000, help="in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--streams", type=int, default=2000)
    parser.add_argument("--only", nargs="+", default=["calls", "streams"])
    options = parser.parse_args()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65_536), hard))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        uvloop.run(measure(*set_up(stack, scratch), options))


main()
