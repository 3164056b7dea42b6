"""One module for each format of file. `detect` tells them apart by their content."""
