"""The gateway beside stock mitmdump, in one run: python -m benchmarks.gateway"""
