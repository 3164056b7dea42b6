"""One command behind one emulated link: what `cellbench shell` does."""
