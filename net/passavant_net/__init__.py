"""The one way to dial out: address rules, DNS and TLS."""
