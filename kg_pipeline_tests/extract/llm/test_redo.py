import pytest

from kg_pipeline_tests.extract.llm.scripted import supplies

pytestmark = pytest.mark.usefixtures("ten_notes")


def kinds(workspace):
    return sorted(kind for _, kind, _ in workspace.triples())


@pytest.mark.parametrize("name", ["llm", "one"])
def test_a_redo_asks_again_once_and_the_old_results_stay_meanwhile(workspace, server, use_llm, name):
    workspace.run()
    use_llm(max_calls=6)
    server.script = lambda call: supplies(call).replace('"ships to"', '"sails to"')
    assert workspace.kg("run", "--redo", name).exit_code == 1
    assert kinds(workspace) == ["SAILS_TO"] * 6 + ["SHIPS_TO"] * 4
    assert [workspace.run().llm_calls for _ in range(2)] == [4, 0] and kinds(workspace) == ["SAILS_TO"] * 10
    before = workspace.exported()
    assert workspace.rebuild().ok and workspace.exported() == before


def test_a_redo_of_another_method_costs_no_call(workspace, server, use_llm):
    use_llm(methods=["patterns", "llm"])
    workspace.run()
    report = workspace.run(redo="patterns")
    assert (report.chunks.extracted, report.llm_calls) == (10, 0)


def test_a_redo_of_what_never_ran_names_what_did(workspace):
    workspace.run()
    result = workspace.kg("run", "--redo", "lmm")
    assert result.exit_code == 2 and 'Did you mean "llm"' in result.stderr
