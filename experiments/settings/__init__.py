"""Settings: their model, and how presets, files and overrides resolve into one."""
