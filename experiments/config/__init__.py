"""Settings, presets, and the registry of implementations."""
