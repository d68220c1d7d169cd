"""Many fits in one call: by group, by window and by response."""
