"""What a run is, as plain data. Nothing here builds or boots anything."""
