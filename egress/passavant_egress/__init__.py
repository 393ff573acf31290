"""The data plane: two doors onto one path that decides, records and sends."""
