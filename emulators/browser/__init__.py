"""Games in browser tabs, which connect over WebSocket."""
