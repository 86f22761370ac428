"""`doctor`: whether this client, and the registry that it points to, govern what they claim to."""

from mlflow_bym2.errors import Bym2Error
from mlflow_bym2.registry.client import connect
from mlflow_bym2.registry.health import installation
from mlflow_bym2.schema.health import Diagnosis, Health


def doctor() -> Health:
    """Check the guard, the triggers and the versions. Nothing is changed."""
    try:
        found = connect().health().checks
    except Bym2Error as error:
        found = (Diagnosis(check="registry", status="fail", message=str(error)),)
    return Health(checks=(*installation("client"), *found))
