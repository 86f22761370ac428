"""Changes to a pack after it was made."""

import json
import zipfile

import pytest

from mlflow_bym2 import InputError, audit_pack
from mlflow_bym2.governance.signing import new_key, sign
from mlflow_bym2.report.archive import check_pack
from mlflow_bym2.schema.evidence import sha256

PRIVATE, PUBLIC = new_key()
TABLE = "versions/1/evidence/table.parquet"
_made = {}


@pytest.fixture
def members(request, tmp_path):
    """The files of a pack. It is made once, by whichever test runs first."""
    if not _made:
        request.getfixturevalue("release")(request.getfixturevalue("add_version")().version)
        (tmp_path / "key").write_bytes(PRIVATE)
        with zipfile.ZipFile(audit_pack("motor", tmp_path / "made.zip", key=tmp_path / "key").path) as archive:
            _made.update({name: archive.read(name) for name in archive.namelist()})
    return dict(_made)


@pytest.fixture
def check(tmp_path):
    def zipped(members):
        with zipfile.ZipFile(tmp_path / "pack.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items() if isinstance(members, dict) else members:
                archive.writestr(name, content)
        return check_pack(tmp_path / "pack.zip", PUBLIC)

    return zipped


def resigned(members, key):
    manifest = json.loads(members["manifest.json"])
    manifest["files"] = {name: sha256(members[name]) for name in manifest["files"]}
    written = json.dumps(manifest).encode()
    return members | {"manifest.json": written, "manifest.sig": sign(key, written)}


def places(verification):
    assert verification.exit_status == 1 and not verification.authentic
    return [finding.place for finding in verification.findings]


def test_a_pack_that_is_zipped_again_with_entries_for_its_folders_still_verifies(members, check):
    assert check({"versions/": b"", "versions/1/": b""} | members).authentic


def test_a_change_to_any_file_or_its_removal_is_found(members, check):
    for name, content in members.items():
        assert places(check(members | {name: bytes([content[0] ^ 1]) + content[1:]}))
        if name != "manifest.json":
            assert {name, "signature"} & set(places(check({k: v for k, v in members.items() if k != name})))


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_added_file_or_a_second_of_one_name_is_found(members, check):
    assert places(check(members | {"summary.pdf": b"%PDF"})) == ["summary.pdf"]
    assert places(check([("report.pdf", b"%PDF"), *members.items()])) == ["report.pdf"]


def test_a_pack_rebuilt_under_another_key_is_intact_but_not_authentic(members, check):
    found = check(resigned(members | {"report.pdf": b"%PDF"}, new_key()[0]))
    assert found.intact and places(found) == ["signature"]


def test_not_even_the_holder_of_the_key_can_swap_a_table_or_edit_one_event(members, check):
    assert places(check(resigned(members | {TABLE: b"other"}, PRIVATE))) == [TABLE]
    edited = members["ledger.jsonl"].replace(b'"actor":"validator"', b'"actor":"director"')
    assert places(check(resigned(members | {"ledger.jsonl": edited}, PRIVATE))) == ["motor event 4"]
    cut = b"".join(members["ledger.jsonl"].splitlines(keepends=True)[:-1])
    assert places(check(resigned(members | {"ledger.jsonl": cut}, PRIVATE))) == ["ledger.jsonl"]


def test_damage_in_transit_is_a_finding_or_a_clear_error(members, check, tmp_path):
    check(members)
    whole = (path := tmp_path / "pack.zip").read_bytes()
    middle = len(whole) // 2
    path.write_bytes(whole[:middle] + bytes(64) + whole[middle + 64 :])
    assert places(check_pack(path, PUBLIC))
    path.write_bytes(whole[:middle])
    with pytest.raises(InputError, match="cannot be opened as a ZIP"):
        check_pack(path, PUBLIC)
    with pytest.raises(InputError, match="has no manifest"):
        check({"book.csv": b"area,claims"})


def test_a_pack_from_a_later_release_asks_for_an_upgrade(members, check):
    with pytest.raises(InputError, match="Upgrade"):
        check(members | {"manifest.json": b'{"format_version": 2}'})
