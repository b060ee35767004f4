"""The MCP server: the Python API as tools, over standard input and output."""
