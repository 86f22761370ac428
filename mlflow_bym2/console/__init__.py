"""The review pages and HTTP API, as an MLflow server app."""
