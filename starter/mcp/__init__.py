"""The MCP server, which offers tools to agents."""
