from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlflow_bym2.errors import InputError
from mlflow_bym2.geography import neighbour_files
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.geography.neighbour_files import parse_gal, parse_gwt, parse_inla, parse_matrix_market, parse_winbugs

MATRIX = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize(
    ("file", "nodes", "links", "edges", "components"),
    [
        ("columbus.gal", 49, 236, 118, 1),
        ("sids2.gal", 100, 462, 231, 1),
        ("virginia_queen.gal", 136, 586, 293, 2),
        ("baltim_k4.gwt", 211, 844, 512, 1),
        ("geobugs_scot.txt", 56, 234, 117, 4),
        ("spdep_listw2WB_columbus.txt", 49, 230, 115, 1),
        ("virginia_queen.mtx", 136, 586, 293, 2),
        ("wmat.mtx", 49, 232, 116, 1),
        ("germany.graph", 544, 2832, 1416, 1),
        ("germany_0based.graph", 544, 2832, 1416, 1),
        ("munich.graph", 380, 1734, 867, 1),
    ],
)
def test_real_files_have_their_known_counts(data, graph_of, file, nodes, links, edges, components):
    path = data / "formats" / file
    summary = graph_of(path).summary
    assert (summary.areas, summary.edges, summary.components) == (nodes, edges, components)
    assert neighbour_files.parser_for(path)(path.read_text(), file).links.height == links


def test_a_list_of_nodes_gives_a_numbered_graph_its_ids(data, graph_of, saved):
    gal = data / "formats/virginia_queen.gal"
    nodes = saved("nodes.csv", "\n".join(["county", *parse_gal(gal.read_text(), "").ids]))
    named = graph_of(data / "formats/virginia_queen.mtx", map_nodes=nodes)
    assert named.summary.digest == graph_of(gal).summary.digest
    with pytest.raises(InputError, match="lists 136 areas, but the map has 49 nodes"):
        graph_of(data / "formats/wmat.mtx", map_nodes=nodes)
    with pytest.raises(InputError, match="has its own ids"):
        graph_of(gal, map_nodes=nodes)


def test_inla_graphs_from_zero_and_from_one_agree_once_named(data, graph_of, saved):
    nodes = saved("nodes.csv", "\n".join(["area", *(f"D{i}" for i in range(544))]))
    one, zero = (graph_of(data / "formats" / f, map_nodes=nodes) for f in ("germany.graph", "germany_0based.graph"))
    assert one.summary.digest == zero.summary.digest


@pytest.mark.parametrize(
    ("file", "text"), [("m.gal", "3\n001 1\n1\n1 2\n001 01\n01 1\n1\n"), ("m.gwt", "0 3 m id\n001 1 1\n1 01 0.0\n")]
)
def test_ids_that_differ_in_their_zeros_are_different_areas(graph_of, saved, file, text):
    assert graph_of(saved(file, text)).frames()[1].rows() == [("001", "1"), ("01", "1")]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("m.gal", "3\n1 1\n2\n3 0\n\n2 1\n1\n"),
        ("m.GAL", "\ufeff0 3 m id\r\n1 1\r\n2\r\n3 0\r\n2 1\r\n1"),
        ("m.gwt", "3\r1\t2\t0,5\r\r3 3 0\r"),
        ("m.adj", "# nb2INLA\n3\n1 1 2\n2 1 1\n3 0\n"),
        ("m.txt", "3\n3 0\n1 1 2\n2 1 1\n"),
        ("m.txt", "list(N = 3, sumNumNeigh = 2, num = c(1L, 1L, 0L), # counts\n adj=c(2.0E+00,\n1))"),
        ("m.txt", MATRIX + "3 3 2\n1 2 0.5\n1 3 0"),
        ("m.mtx", "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 1\n2 1\n"),
    ],
)
def test_a_lone_area_survives_however_the_file_is_saved(graph_of, saved, file, text):
    graph = graph_of(saved(file, text))
    assert (graph.frames()[1].rows(), graph.summary.lone_areas) == ([("1", "2")], ("3",))


def test_a_gwt_file_that_leaves_areas_out_counts_as_an_edge_list(graph_of, saved):
    summary = graph_of(saved("m.gwt", "0 3 m id\nx y 1\n")).summary
    assert (summary.kind, summary.notes) == ("edges", ("The file names only 2 of its 3 areas.",))


def test_one_sided_repeated_and_self_links_are_mended_and_noted(graph_of, saved):
    graph = graph_of(saved("m.gal", "3\na 3\nb b a\nb 2\na c\nc 0\n"))
    assert graph.frames()[1].rows() == [("a", "b"), ("b", "c")]
    assert graph.summary.notes == (
        "Links from an area to itself were ignored: 'a'.",
        "Repeated links were counted once: 'a - b'.",
        "One-sided links were made mutual: 'b - c'.",
    )


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("m.gal", " \n", "is empty"),
        ("m.gal", "two\n", "should open with its number of areas"),
        ("m.gal", "²\n", "should open with its number of areas"),
        ("m.gal", "2\na 0\na 0\n", "duplicate areas: 'a'"),
        ("m.gal", "2\na 1\nz\nb 0\n", "not among its areas: 'z'"),
        ("m.gal", "3\na 1\nb\nb 1\na\n", "ends after 2 of its 3 areas"),
        ("m.gal", "1\na 0\nb 0\n", "goes on after the 1 areas"),
        ("m.gal", "2\nBN1 1 1\nBN1 2\nBN1 2 1\nBN1 1\n", "no id holds a space"),
        ("m.gal", "999999999\n", "limit of 500,000 areas"),
        ("m.gal", f"1\n{'x' * 201} 0\n", "limit of 200 characters"),
        ("m.gwt", "0 2 m id\n1 2\n", "not two ids and a weight: '1 2'"),
        ("m.gwt", "0 2 m id\n1 2 1\n2 3 1\n", "names 3 areas"),
        ("m.gwt", "0 2 m id", "has no areas"),
        ("m.graph", "2\n1 0\n5 0\n", "number its nodes 1 to 2, but has '5'"),
        ("m.txt", "list(num = c(1, 1), adj = c(2))", "adds up to 2 neighbours but adj lists 1"),
        ("m.txt", "list(num = c(1, 1), adj = c(2, 3))", "not among its areas: '3'"),
        ("m.txt", "list(num = c(1, NA), adj = c(2))", "not 'NA'"),
        ("m.txt", "list(adj = c(2, 1))", "has no num"),
        ("m.mtx", MATRIX + "2 3 0\n", "2 rows and 3 columns"),
        ("m.mtx", MATRIX + "2 2 1\n1 3 1\n", "not a square matrix"),
        ("m.mtx", MATRIX + "2 2 99999999999\n", "limit of 5,000,000 pairs"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(graph_of, saved, file, text, message):
    with pytest.raises(InputError, match=message):
        graph_of(saved(file, text))


def test_another_encoding_is_read_when_it_is_named(graph_of, tmp_path):
    (path := tmp_path / "m.gal").write_text("1\nLiège 0\n", "cp1252")
    with pytest.raises(InputError, match="--encoding"):
        graph_of(path)
    assert graph_of(path, encoding="cp1252").ids.to_list() == ["Liège"]


def gal(lists):
    return f"{len(lists)}\n" + "".join(f"{i} {len(row)}\n{' '.join(map(str, row))}\n" for i, row in enumerate(lists, 1))


def gwt(lists):
    return f"0 {len(lists)} m id\n" + "".join(f"{i} {j} 1\n" for i, row in enumerate(lists, 1) for j in row or [i])


def winbugs(lists):
    adj = ", ".join(str(j) for row in lists for j in row)
    return f"list(num = c({', '.join(str(len(row)) for row in lists)}), adj = c({adj}))"


def matrix(lists):
    entries = [f"{i} {j} 1\n" for i, row in enumerate(lists, 1) for j in row]
    return f"{MATRIX}{len(lists)} {len(lists)} {len(entries)}\n{''.join(entries)}"


FORMATS = pytest.mark.parametrize(
    ("parse", "write"),
    [(parse_gal, gal), (parse_gwt, gwt), (parse_inla, gal), (parse_winbugs, winbugs), (parse_matrix_market, matrix)],
)
LISTS = st.integers(1, 5).flatmap(lambda n: st.lists(st.lists(st.integers(1, n), max_size=3), min_size=n, max_size=n))
JUNK = st.sampled_from(["", "0", "-1", "9" * 30, "1e400", "nan", "\0", "\n", " ", ")", "c(", "#", "%", "٣"])
EDITS = st.lists(st.tuples(st.integers(0, 120), st.integers(0, 3), JUNK | st.characters(codec="utf-8")), max_size=3)


def parses_or_refuses(parse, write, lists, edits):
    content = parse(text := write(lists), "the map")
    pairs = {(str(i), str(j)) for i, row in enumerate(lists, 1) for j in row if i != j}
    assert {(a, b) for a, b in content.links.rows() if a != b} == pairs
    assert sorted(content.ids) == [str(i + 1) for i in range(len(lists))]
    for back, length, junk in edits:
        at = len(text) - back % (len(text) + 1)
        text = text[:at] + junk + text[at + length :]
    with suppress(InputError):
        content = parse(text, "the map")
        assert AreaGraph.from_edges(content.ids, content.links).summary.areas == len(content.ids)


@FORMATS
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(lists=LISTS, edits=EDITS)
def test_any_graph_is_read_back_and_any_damage_is_read_or_refused(parse, write, lists, edits):
    parses_or_refuses(parse, write, lists, edits)


@pytest.mark.slow
@FORMATS
@settings(max_examples=1000, derandomize=True, deadline=None, database=None)
@given(lists=LISTS, edits=EDITS)
def test_the_parsers_withstand_longer_fuzzing(parse, write, lists, edits):
    parses_or_refuses(parse, write, lists, edits)
