"""The Python clients' loop: a command a line in; its events, then its end, a line each out."""

import asyncio
import json
import sys
from functools import cache

import grpc
import httpx


@cache
def http():
    return httpx.AsyncClient(timeout=30)


@cache
def channel(tls, address):
    if tls:
        return grpc.aio.secure_channel(address, grpc.ssl_channel_credentials())
    return grpc.aio.insecure_channel(address)


def say(**line):
    print(json.dumps(line), flush=True)


async def obey(perform):
    async def run(command):
        try:
            async for event in perform(**command["call"]):
                say(number=command["number"], event=event)
            say(number=command["number"])
        except Exception as error:
            say(number=command["number"], error=f"{type(error).__name__}: {error}")

    running = set()
    while line := await asyncio.to_thread(sys.stdin.readline):
        running.add(asyncio.create_task(run(json.loads(line))))
