"""The guard inside MLflow's registry store, its tables and ledger, and the client."""
