"""Keeps a post's URL from reaching into the user's own machine or network."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from aiohttp import AddrInfoType
from aiohttp.abc import AbstractResolver, ResolveResult

from groundset.errors import Rejection

PRIVATE_ADDRESS = "private_address"

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # older Pythons call most of it global


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        ip = _carried_ipv4(ip) or ip
    if isinstance(ip, IPv6Address):
        return ip.is_global and ip in _GLOBAL_UNICAST
    return ip.is_global and not ip.is_multicast and ip not in _PROTOCOL_ASSIGNMENTS


def _carried_ipv4(ip: IPv6Address) -> IPv4Address | None:
    if ip in _NAT64:
        return IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour


def _require_public(address: str) -> None:
    if not is_public(address):
        raise Rejection(
            PRIVATE_ADDRESS, f"{address} is not a public address; --allow-private-hosts permits it"
        )


def public_socket(target: AddrInfoType) -> socket.socket:
    """Makes the socket for a connection. IP literals, which skip the resolver, are caught here."""
    family, kind, protocol, _, address = target
    _require_public(str(address[0]))
    return socket.socket(family, kind, protocol)


class PublicResolver(AbstractResolver):
    """Refuses a name if any of its addresses is not public."""

    def __init__(self, resolver: AbstractResolver) -> None:
        self._resolver = resolver

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        results = await self._resolver.resolve(host, port, family)
        for result in results:
            _require_public(result["host"])
        return results

    async def close(self) -> None:
        await self._resolver.close()
