"""Where rows come from: every source yields batches of named columns."""
