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
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import uvloop

from benchmarks.gateway.load import Way, calls, next_event, open_stream
from benchmarks.gateway.messages import bodies
from benchmarks.registry import request
from passavant_registry.actors import OWNER
from passavant_registry.manifest.apply import apply_manifest
from passavant_registry.manifest.plan import Manifest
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


def add_agent(gateway, name, url, **terms):
    card = {"name": name, "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC"}]}
    gateway.approve(name, card=json.dumps(card), **terms)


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
    add_agent(gateway, "rates", url)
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
        f"\n{'streams':12}{'+p50 ms an event':>18}{f'RSS MB with {count} open':>24}{'the worker alone':>21}"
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


async def inspected_stream(gateway, ways):
    """A published agent streams one word a chunk to a remote caller."""
    direct, _, routes, _ = ways
    await asyncio.to_thread(
        add_agent, gateway, "desk", f"http://{direct.host}/desk", zone="local", published=True
    )
    gateway.publish('permit (principal == Agent::"partner", action == Action::"call", resource);')
    way = replace(routes, target="/agents/desk/", token=gateway.add_caller("partner", zone="remote"))
    print(f"\n{'one-word chunks':16}{'CPU µs a word':>14}{'words behind: median':>22}{'most':>6}")
    for words in (1_000, 10_000):
        before, heard, behind = way.cpu_seconds(), 0, []
        reader, writer = await open_stream(way, events=words, pause=0)
        for said in range(1, words + 1):
            heard += len((await next_event(reader))[1]["artifact"]["parts"][0]["text"].split())
            behind.append(said - heard)
        writer.close()
        spent = (way.cpu_seconds() - before) / words * 1e6
        print(f"{words:<16,}{spent:14.0f}{statistics.median(behind):22.0f}{max(behind):6}")


async def among_many_agents(gateway, ways, options):
    print("\namong 10,000 agents", end="")
    for start in range(0, 10_000, 1_000):
        manifest = Manifest(agents=[request(number) for number in range(start, start + 1_000)])
        await asyncio.to_thread(apply_manifest, gateway.registry, OWNER, manifest, approve=True)
    gateway.settle()
    await compare(ways, findings=False, connections=32, count=options.calls, rounds=options.rounds)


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
    if "chunks" in options.only:
        await inspected_stream(gateway, ways)
    if "agents" in options.only:
        await among_many_agents(gateway, ways, options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=3000, help="in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--streams", type=int, default=2000)
    parser.add_argument("--only", nargs="+", default=["calls", "streams", "chunks", "agents"])
    options = parser.parse_args()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65_536), hard))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        uvloop.run(measure(*set_up(stack, scratch), options))


main()
