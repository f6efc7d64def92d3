"""The process: settings, the aiohttp app, the workers, and the command line."""
