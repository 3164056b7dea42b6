"""What every other part needs: errors, messages, units, the cache, downloads and files."""
