"""The one model client: routes, caps, the reply cache, and reading what models say."""
