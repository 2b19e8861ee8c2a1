"""What benches/run, benches/dev and benches/soak share. It needs Linux and Python 3.11."""
