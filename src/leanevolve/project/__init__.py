"""The user's Lake project: its toolchain, build, fingerprint and campaign config."""
