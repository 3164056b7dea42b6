"""The guest: building it, and booting it for one job."""
