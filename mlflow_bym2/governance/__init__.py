"""Policy, gates, workflow and hash chain: pure functions, with no MLflow and no I/O."""
