"""What all fits share: answering queries, intervals, groups and pickling."""
