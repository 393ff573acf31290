"""The rules as pure functions: none of these addresses is dialled."""

from ipaddress import ip_address

import pytest

from passavant_net.addresses import objection, reaches

PUBLIC = "93.184.216.34 2606:2800:220:1::1 ::ffff:93.184.216.34 64:ff9b::93.184.216.34 100.128.0.1"
PRIVATE = """127.0.0.1 127.9.9.9 ::1 10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 198.18.0.1 192.0.2.1 240.0.0.1
    192.0.0.9 fc00::1 fec0::1 2001:db8::1 ::ffff:10.0.0.1 ::ffff:127.0.0.1 64:ff9b::10.0.0.1 ::93.184.216.34
    64:ff9b:1::93.184.216.34 2002:a00:1:: 2002:5db8:d822:: 2001:0:5db8:d822::f5ff:fffe ::ffff:0:10.0.0.1"""
NEVER = """0.0.0.0 0.1.2.3 :: 169.254.169.254 fe80::1 224.0.0.1 ff02::1 ff0e::1 255.255.255.255 fd00:ec2::254
    100.100.100.200 168.63.129.16 ::ffff:169.254.169.254 ::ffff:0.0.0.0 64:ff9b::169.254.169.254
    64:ff9b:1::169.254.169.254 ::169.254.169.254 2002:a9fe:a9fe:: 2001:0:5db8:d822::5601:5601"""


@pytest.mark.parametrize(
    ("addresses", "by_default", "with_private"),
    [(PUBLIC, True, True), (PRIVATE, False, True), (NEVER, False, False)],
    ids=["public", "private", "never"],
)
def test_the_internal_address_check_misses_no_range(addresses, by_default, with_private):
    for address in map(ip_address, addresses.split()):
        assert (objection(address, allow_private=False) is None) is by_default, address
        assert (objection(address, allow_private=True) is None) is with_private, address


@pytest.mark.parametrize(
    ("address", "bound", "expected"),
    [
        ("127.0.0.1", "127.0.0.1", True),
        ("::ffff:127.0.0.1", "127.0.0.1", True),
        ("127.0.0.2", "127.0.0.1", False),
        ("127.0.0.2", "0.0.0.0", True),
        ("127.0.0.1", "::", True),
        ("127.0.0.1", "localhost", True),
        ("203.0.113.7", "0.0.0.0", False),
    ],
)
def test_a_listener_is_known_under_each_of_its_addresses(address, bound, expected):
    assert reaches(ip_address(address), bound) is expected
