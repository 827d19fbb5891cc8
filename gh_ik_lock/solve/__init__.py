"""The one solver: weighted least squares over frames, with its tasks and limits."""
