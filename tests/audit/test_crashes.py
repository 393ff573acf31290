import pytest

from benchmarks.audit_crashes import survive


@pytest.mark.services
def test_no_call_that_an_agent_received_is_unrecorded_after_kills_a_full_disk_and_an_outage(tmp_path):
    received, unrecorded = survive(tmp_path, 4)
    assert received > 30 and unrecorded == 0
