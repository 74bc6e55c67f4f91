"""The parts of `tree.read`, which works out a project that has only its sources."""
