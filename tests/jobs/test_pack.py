import io
import json
import os
import re
import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import openpyxl
import pytest
from pypdf import PdfReader

from mlflow_bym2 import InputError, audit_pack
from mlflow_bym2.governance.signing import new_key
from mlflow_bym2.jobs.pack import verify_pack
from tests import report_factory as kinds
from tests.evidence_factory import make_evidence
from tests.report_factory import FORMULAS, MARKUP, TYPST


def pages_of(path):
    pdf = PdfReader(io.BytesIO(zipfile.ZipFile(path).read("report.pdf")))
    return [" ".join(page.extract_text().split()) for page in pdf.pages]


def workbook_of(path):
    return openpyxl.load_workbook(io.BytesIO(zipfile.ZipFile(path).read("tables.xlsx")))


def run(*arguments, **environment):
    command = [sys.executable, "-m", "mlflow_bym2", *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    return done.returncode, json.loads(done.stdout)


@pytest.fixture
def three_years(add_version, release, decide, travel):
    """Version 1 is live from 2030. In 2031, 2 is rejected and 3 goes live with a waiver. 4 is a draft of 2032."""
    travel(datetime(2030, 1, 10, tzinfo=UTC))
    release(add_version().version)
    travel(datetime(2031, 6, 1, tzinfo=UTC))
    decide("validator", "reject", add_version().version, reason="The extract was incomplete")
    thin = make_evidence(seed=7, noise=0.04, periods=("2024", "2025", "2026"))
    release(add_version(thin.noting(book=thin.record.book.model_copy(update={"unmapped_exposure": 0.03}))).version)
    travel(datetime(2032, 2, 1, tzinfo=UTC))
    add_version()


def test_a_pack_made_with_no_options_is_signed_and_verifies_with_no_registry(add_version, release, tmp_path):
    release(add_version().version)
    status, made = run("audit", "pack", "motor", "--to", "pack.zip")
    assert (status, made["public_key"]) == (0, "pack.zip.pub")
    (tmp_path / "mlflow.db").rename(tmp_path / "elsewhere")
    status, found = run("audit", "verify", "pack.zip", "--key", "pack.zip.pub")
    assert (status, found["authentic"], found["name"], found["findings"]) == (0, True, "motor", [])
    assert not (tmp_path / "mlflow.db").exists()
    status, found = run("audit", "verify", "pack.zip")
    assert (status, found["intact"], found["authentic"]) == (1, True, False)


def test_a_pack_signed_with_the_firms_key_verifies_against_that_key_only(add_version, tmp_path):
    add_version()
    for name, pem in zip(("key", "key.pub", "other.pub"), (*new_key(), new_key()[1]), strict=True):
        (tmp_path / name).write_bytes(pem)
    assert audit_pack("motor", "pack.zip", key="key").public_key is None
    assert [verify_pack("pack.zip", key=key).authentic for key in ("key.pub", "other.pub")] == [True, False]
    with pytest.raises(InputError, match="private key"):
        audit_pack("motor", "pack.zip", key="key.pub")


def test_the_paper_opens_with_the_decision_and_holds_what_a_committee_needs(three_years, registry):
    assert audit_pack("motor", "pack.zip").version == 3
    first, *rest = pages_of("pack.zip")
    for said in (
        "motor version 3",
        "Live since 1 Jun 2031",
        "Approved validator*",
        "Waived: unmapped exposure",
        "Summary",
    ):
        assert said in first
    paper = " ".join(rest)
    titles = ("Purpose", "Method", "Data", "Gates", "Waivers", "Factors and intervals", "Stability over time",
              "Outcomes by group", "Limits", "Sign-offs", "Evidence for the review")  # fmt: skip
    assert all(paper.count(title) >= 2 for title in titles)
    assert all(source in paper for source in ("PROD 4.2", "PRIN 2A.9", "FG22/5", "Equality Act 2010", "No evidence"))
    assert "evidence supporting" in paper and not re.search(r"complian|\bfair\b(?![ -]value)", paper, re.IGNORECASE)

    book = workbook_of("pack.zip")
    live = {row[0]: row[1:] for row in book["Live factors"].values}
    tables = [registry.evidence("motor", version).table for version in (1, 3)]
    assert live["area"] == ("version 1", "version 3")
    assert live["ZZ2 8"] == pytest.approx([table.filter(area="ZZ2 8")["relativity"].item() for table in tables], 1e-15)
    assert (3, "unmapped_exposure", "waived", 0.03) in {(r[0], *r[3:6]) for r in book["Gates"].values}


def test_a_range_of_dates_takes_what_was_live_or_acted_on_in_it(three_years):
    def packed(**options):
        pack = audit_pack("motor", "pack.zip", **options)
        assert verify_pack("pack.zip", key=pack.public_key).ok
        folders = {int(name.split("/")[1]) for name in zipfile.ZipFile("pack.zip").namelist() if "/" in name}
        assert folders == set(pack.versions)
        return pack.version, pack.versions

    assert packed(since="2030-06-01", until="2031-05-31") == (1, (1,))
    assert packed(since="2031-06-01", until="2031-06-01") == (3, (1, 2, 3))
    assert {row[1].date().isoformat() for row in list(workbook_of("pack.zip")["Ledger"].values)[1:]} == {"2031-06-01"}
    assert packed(version=2, until="2031-12-31") == (2, (1, 2, 3))
    assert "Rejected validator* 1 Jun 2031 The extract was incomplete" in pages_of("pack.zip")[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"until": "2001-01-01"}, "no version by 2001-01-01"),
        ({"since": "2031-01-01", "until": "2030-01-01"}, "is after --until"),
        ({"since": "03/04/2031"}, "--since"),
        ({"version": 9}, "no version 9"),
        ({"name": "home"}, "home"),
        ({"to": "."}, "is a folder"),
    ],
)
def test_a_request_that_cannot_be_met_says_why_and_leaves_an_earlier_pack_alone(
    add_version, tmp_path, options, message
):
    add_version()
    (tmp_path / "pack.zip").write_text("earlier")
    with pytest.raises(InputError, match=message):
        audit_pack(**{"name": "motor", "to": "pack.zip"} | options)
    assert [path.read_text() for path in tmp_path.glob("*.zip*")] == ["earlier"]


@pytest.mark.parametrize("make", [kinds.imported, kinds.challenger, kinds.preview, kinds.two_parts])
def test_every_kind_of_version_can_be_packed(add_version, make):
    add_version(make())
    audit_pack("motor", "pack.zip")
    first, second, *_ = pages_of("pack.zip")
    assert "Summary" in first and second.startswith("Contents")


def test_code_in_an_id_a_name_or_a_reason_stays_text_in_the_paper_and_the_spreadsheet(add_version, decide):
    name, reasons = '=1+1 #panic("ran") <b>', [MARKUP, TYPST, *FORMULAS]
    add_version(kinds.with_ids(make_evidence(), [TYPST, *FORMULAS]), name)
    for reason in reasons:
        decide("validator", "comment", 1, name, reason)
    audit_pack(name, "pack.zip")
    paper = "".join(pages_of("pack.zip")).replace(" ", "")
    assert all(text.replace(" ", "") in paper for text in (name, *reasons))
    assert paper.count(TYPST.replace(" ", "")) == 2
    book = workbook_of("pack.zip")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    assert set(FORMULAS) <= {row[0] for row in book["Version 1"].values}
    assert set(reasons) <= {row[6] for row in book["Ledger"].values}


def test_the_longest_reasons_leave_the_decision_and_summary_on_page_one(add_version, decide):
    name = "W" * 200
    status = add_version(name=name)
    for user, verb in (("actuary", "submit"), ("validator", "approve"), ("owner", "revoke"), ("validator", "reject")):
        decide(user, verb, 1, name, "word " * 1990 + f"{verb}-ends", acknowledge=status.warnings)
    audit_pack(name, "pack.zip")
    first, second, *rest = pages_of("pack.zip")
    assert "Rejected" in first and "The record verifies" in first and second.startswith("Contents")
    assert "reject-ends" in "".join(rest).replace(" ", "")
