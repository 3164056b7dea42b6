"""The guest: its interface, its jobs and ABI, and how User-Mode Linux is built and booted."""
