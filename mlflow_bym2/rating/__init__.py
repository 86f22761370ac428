"""The factor table: rebasing, drift, selection, lookup and export."""
