"""The functions that programs call. `cellbench` itself exports them."""
