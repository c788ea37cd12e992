"""What every other package needs: types, errors, compiling, threads and safe writes."""
