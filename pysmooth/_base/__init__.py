"""Types, argument checks, threads, progress and pickling."""
