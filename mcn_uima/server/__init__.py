"""The HTTP server, which needs the `serve` extra."""
