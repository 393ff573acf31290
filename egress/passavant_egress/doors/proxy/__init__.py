"""The proxy door: mitmproxy's HTTP/1, HTTP/2 and TLS layers face the caller, and nothing else of it runs.

Its addon hooks can't make a stream wait, for the log or for a slow caller, and it forwards a request
when an addon fails. Here it has no way to dial out at all: only the gateway sends.
"""
