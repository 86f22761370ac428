"""Fit, review and release territory rating tables with BYM2 and MLflow.

Names load on first use, because every MLflow client in the environment imports this package for its registry guard.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "errors": ["Bym2Error", "InputError", "IntegrityError", "RefusedError", "UnavailableError"],
    "flavor": ["load_model", "log_model", "save_model"],
    "jobs.audit": ["audit_checkpoint", "audit_keygen", "audit_log", "audit_repair", "audit_verify"],
    "jobs.check": ["check"],
    "jobs.compare": ["compare"],
    "jobs.decide": ["approve", "comment", "promote", "reject", "revoke", "rollback", "submit", "waive"],
    "jobs.demo": ["demo"],
    "jobs.diff": ["diff"],
    "jobs.doctor": ["doctor"],
    "jobs.explain": ["explain"],
    "jobs.export": ["export"],
    "jobs.import_table": ["import_table"],
    "jobs.monitor": ["monitor"],
    "jobs.pack": ["audit_pack"],
    "jobs.policy": ["confirm_policy", "get_policy", "name_owner", "set_policy"],
    "jobs.publish": ["resume"],
    "jobs.refresh": ["refresh"],
    "jobs.reproduce": ["reproduce"],
    "jobs.score": ["score"],
    "jobs.screen": ["screen"],
    "jobs.select": ["select"],
    "jobs.serve": ["serve"],
    "jobs.show": ["queue", "show"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
