"""The rest of what a snapshot grants: callers, passthrough hosts and policy."""
