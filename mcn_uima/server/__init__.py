"""The HTTP server, which needs the `serve` extra. See docs/reference/server.md."""
