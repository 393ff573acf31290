"""The control plane: agents, approvals, policy versions and snapshots, with their API and UI."""
