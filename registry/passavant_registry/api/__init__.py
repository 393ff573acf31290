"""The registry over HTTP: the application, the REST API, the link to gateways, and a client."""
