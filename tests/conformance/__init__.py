"""The same incidents on every warehouse. `./run test --on NAME` starts one and plays them."""
