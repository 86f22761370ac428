"""One module for each verb. The CLI, the Python API and the console all call these."""

import os

# An insurer's refresh reports to nobody. The libraries read these when they are imported.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true", GX_ANALYTICS_ENABLED="false", EVIDENTLY_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1"
)
