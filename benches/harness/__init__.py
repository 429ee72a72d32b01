"""What every suite shares: sandboxes, test data, peers, an MCP client, timing and the report."""
