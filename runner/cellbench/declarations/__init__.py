"""The forms in which keys and columns are declared. Flags, schema and manual follow."""
