import pytest

import mlflow_bym2 as bym2


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "is empty"), ("approval = 2", "no key approval"), ("[gates.drift]\nwarn = 0.5", "must not be above fail")],
)
def test_a_faulty_policy_file_proposes_nothing(add_version, tmp_path, text, cause):
    add_version()
    (file := tmp_path / "policy.toml").write_text(text)
    with pytest.raises(bym2.InputError, match=cause):
        bym2.set_policy("motor", file, "A change")
    assert bym2.get_policy("motor").proposal is None


def test_naming_an_owner_does_not_discard_a_proposal(add_version):
    add_version()
    bym2.set_policy("motor", {"approvals": 2}, "Two pairs of eyes")
    with pytest.raises(bym2.RefusedError, match="discard"):
        bym2.name_owner("motor", "owner", "Head of pricing")
    assert bym2.get_policy("motor").proposal.policy.approvals == 2
