import hashlib

import pytest

from mlflow_bym2.governance import signing
from mlflow_bym2.governance.chain import GENESIS, Entry, link, verify_anchors, verify_chain
from mlflow_bym2.governance.history import audit_history
from mlflow_bym2.schema.ledger import Head
from tests.ledger_factory import START, Desk, actor_of


def test_an_events_hash_is_the_sha256_of_the_documented_json():
    event = link("motor", GENESIS, Entry("commented", 2, "Café", {"b": 1, "a": None}), actor_of("owner"), START)
    text = r'[1,"motor",1,"2027-01-01T00:00:00.000000+00:00","owner",true,"commented",2,"Caf\u00e9",{"a":null,"b":1},"'
    assert event.hash == hashlib.sha256(f'{text}{"0" * 64}"]'.encode()).hexdigest()


@pytest.mark.parametrize(
    "edit",
    [{"actor": "owner"}, {"authenticated": False}, {"reason": "."}, {"version": 2}, {"at": START}, {"details": {}},
     {"action": "commented"}, {"name": "home"}],
    ids=lambda edit: next(iter(edit)),
)  # fmt: skip
def test_a_change_to_any_field_is_found_at_its_event(edit):
    desk = Desk()
    desk.released()
    desk.events[3] = desk.events[3].model_copy(update=edit)
    assert [finding.place for finding in verify_chain("motor", desk.events)] == ["motor event 4"]


def test_a_chain_rebuilt_with_sound_hashes_is_exposed_by_a_checkpoint():
    honest, rebuilt = Desk(), Desk()
    honest.released()
    rebuilt.released(table="another")
    assert verify_chain("motor", rebuilt.events) == verify_anchors("motor", honest.events, [honest.model.head]) == []
    assert "rebuilt" in verify_anchors("motor", rebuilt.events, [honest.model.head])[0].problem


def test_a_promotion_appended_with_a_sound_hash_but_no_approval_is_found():
    desk = Desk()
    desk.append("actuary", Entry("promoted", desk.register(), "Forged."))
    assert [finding.place for finding in audit_history("motor", desk.events)[1]] == ["motor event 3"]


def test_a_checkpoint_is_genuine_only_unchanged_and_under_its_own_key():
    (private, public), (_, other) = signing.new_key(), signing.new_key()
    checkpoint = signing.sign_heads(private, {"motor": Head(seq=5, hash="a" * 64)}, START)
    changed = checkpoint.model_copy(update={"heads": {"motor": Head(seq=4, hash="a" * 64)}})
    pairs = (checkpoint, public), (checkpoint, other), (changed, public)
    assert [signing.is_genuine(*pair) for pair in pairs] == [True, False, False]
