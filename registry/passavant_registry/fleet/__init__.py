"""The gateways: enrolment, the snapshots that they follow, the logs that they ship."""
