"""Policies and callers that several suites need."""

import uuid

TOKENIZE = """permit (principal, action == Action::"tokenize", resource)
when { ["EMAIL", "FINANCIAL", "ADDRESS"].contains(context.class) };"""
PARTNERS = (
    'permit (principal, action == Action::"call", resource) when { principal.labels.contains("partner") };'
)


def partner(gateway, **request):
    return gateway.add_caller(f"partner-{uuid.uuid4().hex[:8]}", zone="remote", labels=["partner"], **request)
